# HTCondor 23.9, in a root file system of Debian 13: Debian 12 has none, and conda-forge's has no
# daemons. A copy of Slurm's root is quicker to make than a new one.
root=$RECONCILE_LAB_CACHE/htcondor
if [ ! -d "$root" ]; then
  [ -d "$RECONCILE_LAB_CACHE/slurm-24.11" ] || bash -euo pipefail slurm.sh
  rm -rf --one-file-system "$root.new"
  cp -a --one-file-system "$RECONCILE_LAB_CACHE/slurm-24.11" "$root.new"
  install -m 755 /dev/stdin "$root.new/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
  cp /etc/resolv.conf /etc/hosts "$root.new/etc"
  chroot "$root.new" apt-get update -q
  DEBIAN_FRONTEND=noninteractive chroot "$root.new" apt-get install -y -q --no-install-recommends condor
  mv "$root.new" "$root"
fi
