#!/bin/bash
# linux.sh NAME "ADDRESS HOST"...
# Makes a guest the Slurm controller (head), or a Slurm node with a worker that is off.
set -euo pipefail
name=$1
shift
daemon=slurmd
[ "$name" != head ] || daemon=slurmctld

echo "$name" >/etc/hostname
hostname "$name"
printf '%s\n' '127.0.0.1 localhost' "$@" >/etc/hosts

# The Debian box has Slurm already, and Rocky Linux gets it from EPEL.
if ! command -v "$daemon" >/dev/null; then
  dnf install -y -q epel-release
  dnf install -y -q --enablerepo=crb munge slurm "slurm-$daemon"
fi
mkdir -p /var/spool/slurm/{ctld,d}

# No secret: these guests are only reachable from the machine that runs them.
install -o munge -g munge -m 400 /dev/stdin /etc/munge/munge.key \
  <<<'The key of a throwaway cluster on a private network.'

cat >/etc/slurm/slurm.conf <<'END'
ClusterName=vagrant
SlurmctldHost=head
# EPEL's packages make no account for Slurm.
SlurmUser=root
StateSaveLocation=/var/spool/slurm/ctld
SlurmdSpoolDir=/var/spool/slurm/d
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
