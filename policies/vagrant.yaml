# For inventories/vagrant. Both nodes start in Slurm, so the first run moves one to the worker.
version: 1
nodes: compute

groups:
  batch:
    driver: slurm
    controller: head
    membership_file: /etc/slurm/reconcile.conf
  worker:
    driver: systemd
    unit: worker.service
    stop_is_safe: true

pools:
  main: {share: 100%, algorithm: static, split: {batch: 50%, worker: 50%}}
