# Optional. With this, iogauge can list the storage classes, and report a class's parameters and
# each volume's reclaim policy. To give it to a user:
#
#   kubectl apply --filename kubernetes-cluster-role.yaml
#   kubectl create clusterrolebinding iogauge-reader --clusterrole iogauge-reader --user USER
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: iogauge-reader
rules:
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list]
