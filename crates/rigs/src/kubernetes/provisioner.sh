#!/usr/bin/env bash
# Creates the storage classes, and then makes and deletes their volumes as a CSI driver would.
# The file `capped-classes` has a line for each class with a cap: its name, its IOPS and its device.
set -uo pipefail
provisioner=rig.test/loop
volumes=/run/volumes
images=/run/volume-images

# class NAME PROVISIONER BINDING-MODE RECLAIM-POLICY PARAMETERS
class() {
  local is_default=false
  [[ $1 == standard ]] && is_default=true
  cat <<END
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: $1
  annotations: {storageclass.kubernetes.io/is-default-class: "$is_default"}
provisioner: $2
volumeBindingMode: $3
reclaimPolicy: $4
parameters: {$5}
END
}

make_file_system() {
  mkfs.ext4 -q -E lazy_journal_init=1,nodiscard "$1" && mkdir "$2" && mount -o noinit_itable "$1" "$2"
}

# refuse NAMESPACE CLAIM UID MESSAGE
refuse() {
  kubectl create --validate=false --filename - <<END
apiVersion: v1
kind: Event
metadata: {namespace: $1, name: $2.$3}
involvedObject: {apiVersion: v1, kind: PersistentVolumeClaim, namespace: $1, name: $2, uid: "$3"}
type: Warning
reason: ProvisioningFailed
message: "$4"
source: {component: $provisioner}
END
}

# A volume is as large as its claim, and only root may write to it until kubelet applies the pod's
# fsGroup. The volumes of a capped class are directories on that class's one device.
provision() {
  local namespace=$1 claim=$2 uid=$3 class=$4 mode=$5 size=$6 access=$7
  local name=pvc-$uid policy=Delete source
  local folder=$volumes/$name image=$images/${PWD##*/}-$name
  [[ $class == retained ]] && policy=Retain
  if [[ $access == ReadWriteMany && $class != shared ]]; then
    refuse "$namespace" "$claim" "$uid" "the class $class does not support ReadWriteMany"
    return
  elif [[ $mode == Block ]]; then
    truncate --size "$(numfmt --from auto "$size")" "$image.block"
    source="local: {path: $(losetup --find --show "$image.block")}"
  elif [[ -d $volumes/$class ]]; then
    mkdir "$volumes/$class/$name"
    source="local: {path: $volumes/$class/$name}"
  else
    truncate --size "$(numfmt --from auto "$size")" "$image"
    make_file_system "$image" "$folder" || return
    # The memory is freed when the volume is unmounted.
    rm "$image"
    source="local: {path: $folder}"
    if [[ $class == shared ]]; then
      # As on NFS, kubelet leaves the owner of such a volume alone.
      chmod 777 "$folder"
      source="hostPath: {path: $folder}"
    fi
  fi
  kubectl create --validate=false --filename - <<END
apiVersion: v1
kind: PersistentVolume
metadata:
  name: $name
  annotations: {pv.kubernetes.io/provisioned-by: $provisioner}
spec:
  storageClassName: $class
  capacity: {storage: "$size"}
  accessModes: [$access]
  volumeMode: $mode
  persistentVolumeReclaimPolicy: $policy
  claimRef: {namespace: $namespace, name: $claim, uid: "$uid"}
  $source
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node1]}]
END
}

delete() {
  local name=$1 path=$2
  if [[ -b $path ]]; then
    losetup --detach "$path"
    rm "$images"/*-"$name".block
  elif mountpoint --quiet "$path"; then
    umount --lazy "$path"
  else
    rm -r "$path"
  fi
  kubectl delete persistentvolume "$name" --wait=false
}

# Prints these fields of each object whenever it changes, with commas between them.
follow() {
  local kind=$1 fields
  shift
  printf -v fields '{%s},' "$@"
  while true; do
    kubectl get "$kind" --all-namespaces --watch --output "jsonpath=$fields{\"\\n\"}"
    sleep 1
  done
}

mkdir $volumes $images
mount -t tmpfs -o size=8g volume-images $images
{
  while read -r name iops device; do
    make_file_system "$device" "$volumes/$name" >&2
    class "$name" $provisioner WaitForFirstConsumer Delete "iops: '$iops'"
  done <capped-classes
  class standard $provisioner WaitForFirstConsumer Delete 'medium: memory'
  class retained $provisioner WaitForFirstConsumer Retain ''
  class shared $provisioner Immediate Delete ''
  class stuck rig.test/absent Immediate Delete ''
} | kubectl create --validate=false --filename -

declare -A deleted provisioned
follow persistentvolumes .metadata.name .status.phase .spec.persistentVolumeReclaimPolicy \
  .spec.local.path .spec.hostPath.path |
  while IFS=, read -r name phase policy local_path host_path _; do
    [[ $name == pvc-* && $phase == Released && $policy == Delete && ! -v deleted[$name] ]] || continue
    deleted[$name]=1
    delete "$name" "$local_path$host_path" </dev/null
  done &

# The cluster names the provisioner in a claim once that should act.
follow persistentvolumeclaims '.metadata.annotations.volume\.kubernetes\.io/storage-provisioner' \
  .metadata.namespace .metadata.name .metadata.uid .spec.storageClassName .spec.volumeMode \
  .spec.resources.requests.storage '.spec.accessModes[0]' |
  while IFS=, read -r wanted namespace claim uid class mode size access _; do
    [[ $wanted == "$provisioner" && ! -v provisioned[$uid] ]] || continue
    provisioned[$uid]=1
    provision "$namespace" "$claim" "$uid" "$class" "$mode" "$size" "$access" </dev/null &
  done
