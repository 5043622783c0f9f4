#!/bin/bash
# linux.sh NAME "ADDRESS HOST"...
# Makes a Debian guest the Slurm controller (head), or a Slurm node with a worker that is off.
set -euo pipefail
name=$1
shift
daemon=slurmd
[ "$name" != head ] || daemon=slurmctld

echo "$name" >/etc/hostname
hostname "$name"
printf '%s\n' '127.0.0.1 localhost' "$@" >/etc/hosts

if ! command -v "$daemon" >/dev/null; then
  apt-get update -q
  DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends \
    munge slurm-client "$daemon"
fi

# No secret: these guests are only reachable from the machine that runs them.
install -o munge -g munge -m 400 /dev/stdin /etc/munge/munge.key \
  <<<'The key of a throwaway cluster on a private network.'

cat >/etc/slurm/slurm.conf <<'END'
ClusterName=vagrant
SlurmctldHost=head
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
MpiDefault=none
ReturnToService=2
# Only the controller's copy of the membership file is kept up to date.
DebugFlags=NO_CONF_HASH
NodeName=n[1-2] CPUs=1 RealMemory=400
Include /etc/slurm/reconcile.conf
PartitionName=batch Nodes=reconcile_batch Default=YES
PartitionName=all Nodes=ALL
END
[ -e /etc/slurm/reconcile.conf ] ||
  echo 'NodeSet=reconcile_batch Nodes=n[1-2]' >/etc/slurm/reconcile.conf

[ "$name" = head ] || cat >/etc/systemd/system/worker.service <<'END'
[Unit]
Description=A worker that has nothing to do

[Service]
ExecStart=/bin/sleep infinity

[Install]
WantedBy=multi-user.target
END

systemctl daemon-reload
systemctl enable --quiet munge "$daemon"
systemctl restart munge
systemctl restart "$daemon"
