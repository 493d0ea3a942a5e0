# Watches a volume of the default storage class, and serves Prometheus metrics on port 9633.
# It needs no role. Push iogauge's image to your registry, and put its name below.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: iogauge-watch
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: iogauge-watch
  template:
    metadata:
      labels:
        app.kubernetes.io/name: iogauge-watch
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: iogauge
          image: registry.example.com/iogauge:0.2.0
          args: [watch, /volume, --slo, p99<20ms, --metrics, "0.0.0.0:9633", --results, /results]
          ports:
            - name: metrics
              containerPort: 9633
          # There is no CPU limit, because its pauses would look like stalls of the storage.
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: volume
              mountPath: /volume
            - name: results
              mountPath: /results
      volumes:
        - name: results
          emptyDir: {}
        - name: volume
          ephemeral:
            volumeClaimTemplate:
              spec:
                # storageClassName: fast
                accessModes: [ReadWriteOnce]
                resources:
                  requests:
                    storage: 1Gi
