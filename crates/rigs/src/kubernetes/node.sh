#!/usr/bin/env bash
# The first process in the rig's namespaces. It starts a cluster of one node, creates the file
# `ready`, and ends with its standard input. The working directory is the rig's folder.
set -euo pipefail
rig=$PWD
runtime=$IOGAUGE_KUBERNETES/debian
node_address=10.99.0.1
export HOME=$rig KUBECONFIG=$rig/admin@default.kubeconfig
export PATH=$rig/bin:$IOGAUGE_KUBERNETES/conda/bin:$runtime/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin

wait_for() {
  local deadline=$((SECONDS + 240))
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      echo "gave up waiting for: $*"
      exit 1
    fi
    sleep 0.3
  done
}

start() {
  "$@" </dev/null >"logs/$1.log" 2>&1 &
}

# Kubelet rewrites the kernel's settings and its control groups, which no namespace covers.
isolate() {
  local folder setting copy
  hostname node1
  ip link set lo up
  ip address add $node_address/32 dev lo
  # The copies of other rigs' mounts would keep their devices busy.
  findmnt --list --noheadings --output TARGET | { grep /iogauge-rig- || true; } | while read -r folder; do
    umount --lazy "$folder" || true
  done
  for folder in /run /var/log /var/lib; do
    mount -t tmpfs rig $folder
  done
  findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET | while read -r folder; do
    mount -o remount,bind,ro "$folder"
  done
  for setting in kernel/{panic,panic_on_oops,keys/root_maxbytes,keys/root_maxkeys} \
    vm/{overcommit_memory,panic_on_oom}; do
    copy=/run/${setting//\//.}
    cat "/proc/sys/$setting" >"$copy"
    mount --bind "$copy" "/proc/sys/$setting"
  done
}

start_api_server() {
  openssl genrsa -out service-accounts.key 2048 2>/dev/null
  echo 'rig-token,admin,1,system:masters' >tokens.csv
  start etcd --data-dir /run/etcd --listen-peer-urls http://127.0.0.1:2380 \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certificates \
    --bind-address 127.0.0.1 --advertise-address $node_address --service-cluster-ip-range 10.96.0.0/24 \
    --token-auth-file tokens.csv --authorization-mode RBAC --kubelet-preferred-address-types InternalIP \
    --service-account-key-file service-accounts.key --service-account-signing-key-file service-accounts.key \
    --service-account-issuer https://kubernetes.default.svc
}

start_container_runtime() {
  cat >bin/runc <<END
#!/bin/sh
# From version 2.0, containerd's default seccomp profile blocks io_uring. This does the same.
previous=
for word; do
  [ "\$previous" = --bundle ] && sed -i -E 's/"io_uring_[a-z]+",//g' "\$word/config.json"
  previous=\$word
done
# In this mode runc accepts that it cannot write to the control groups.
exec '$runtime/usr/sbin/runc' --rootless=true "\$@"
END
  chmod +x bin/runc
  cat >network/pods.conflist <<END
{
  "cniVersion": "0.4.0",
  "name": "pods",
  "plugins": [{
    "type": "bridge", "bridge": "pods0", "isGateway": true,
    "ipam": {"type": "host-local", "subnet": "10.88.0.0/22", "routes": [{"dst": "$node_address/32"}]}
  }]
}
END
  cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$SANDBOX_IMAGE"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
# Otherwise only root could open a block volume.
device_ownership_from_security_context = true
cni = { bin_dir = "$runtime/usr/lib/cni", conf_dir = "$rig/network" }
END
  start containerd --config containerd.toml
  wait_for ctr version
  local image
  for image in images/*.tar; do
    ctr --namespace k8s.io images import "$image"
    rm "$image"
  done
}

start_controllers() {
  local common=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 --kube-api-qps 200)
  start kube-controller-manager "${common[@]}" --flex-volume-plugin-dir "$rig/volume-plugins" \
    --service-account-private-key-file service-accounts.key --root-ca-file certificates/apiserver.crt \
    --pvclaimbinder-sync-period 2s
  start kube-scheduler "${common[@]}"
}

start_kubelet() {
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: $node_address
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: $rig/volume-plugins
resolvConf: ""
# Nothing answers there, but without an address each pod gets a warning.
clusterDNS: [10.96.0.10]
makeIPTablesUtilChains: false
# The node has no say over the machine's control groups, memory or disk.
featureGates: {KubeletInUserNamespace: true}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
oomScoreAdj: 0
failSwapOn: false
evictionHard: {nodefs.available: 0%}
imageGCHighThresholdPercent: 100
END
  start kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yaml --root-dir "$rig/kubelet" \
    --node-ip $node_address
}

# A new node has a taint until it is ready.
node_takes_pods() {
  [[ $(kubectl get node node1 --output \
    'jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}') == True ]]
}

mkdir bin logs network
isolate
start_api_server
start_container_runtime
wait_for kubectl get --raw /readyz
start_controllers
start_kubelet
bash provisioner.sh </dev/null >logs/provisioner.log 2>&1 &
wait_for kubectl get storageclass stuck
wait_for kubectl get serviceaccount default
wait_for node_takes_pods
touch ready
cat >/dev/null
