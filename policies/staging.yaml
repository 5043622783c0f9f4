# For inventories/staging: a fixed split between a Slurm partition and a render worker.
#
#   reconcile -i inventories/staging -p policies/staging.yaml --dry-run
version: 1
nodes: compute

groups:
  batch:
    driver: slurm
    controller: controllers
    # slurm.conf includes this file, so membership survives `scontrol reconfigure`.
    membership_file: /etc/slurm/reconcile.conf
    min: 2
  render:
    driver: systemd
    unit: render-worker.service
    # The worker is paused, and stopped only once `busy` says that its frame is done.
    drain: renderctl pause
    undrain: renderctl resume
    busy: renderctl is-busy
    drained: renderctl is-paused
    health: test -d /mnt/assets
    files:
      /etc/render/worker.env: ../templates/worker.env.j2

pools:
  main:
    share: 100%
    algorithm: static
    split: {batch: 75%, render: rest}
