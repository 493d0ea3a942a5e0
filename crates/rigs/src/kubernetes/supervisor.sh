#!/usr/bin/env bash
# Keeps the node running until standard input ends, and then removes it with its volumes.
# Standard input also ends when the test is killed, so even then no cluster goes on running.
set -u
rig=$PWD
# Ctrl-C reaches this script too, but the clean-up must still happen.
trap '' INT TERM HUP

# Every process of the cluster is in the new PID namespace, so they all end with node.sh.
env --default-signal setsid unshare --net --mount --pid --uts --ipc --fork --mount-proc \
  bash node.sh <&0 &
echo $! >node.pid
wait

# Loop devices belong to no namespace. Kubelet attaches one of its own to each block volume.
losetup --list --noheadings --output NAME,BACK-FILE | while read -r device image; do
  [[ $image == *"${rig##*/}"-*.block* ]] || continue
  losetup --associated "$device" --noheadings --output NAME | xargs --no-run-if-empty losetup --detach
  losetup --detach "$device"
done
# The rig's owner reads the logs of a node that did not start, and removes the folder itself.
if [[ -e ready ]]; then rm -rf --one-file-system "$rig"; fi
