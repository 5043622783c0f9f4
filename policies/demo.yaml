# For inventories/demo.ini. Edit it, and run reconcile again to see what would move.
version: 1
nodes: cpu:gpu

groups:
  batch:
    driver: slurm
    controller: head
    min: 2
  debug:
    driver: slurm
    controller: head
    nodes: cpu
    sla: 15m
  render:
    driver: systemd
    unit: render-worker.service
    drain: renderctl pause
    undrain: renderctl resume
    busy: renderctl is-busy
    drained: renderctl is-paused
    demand: {host: head, command: renderctl queue --json}
    sla: 4h

pools:
  # CPU nodes follow the queues: the most urgent work first, and a part kept for light users.
  urgent: {nodes: cpu, share: 70%, algorithm: deadline}
  fair: {nodes: cpu, share: 30%, algorithm: fair_share}
  # GPU nodes are split as declared.
  gpus: {nodes: gpu, share: 100%, algorithm: static, split: {batch: 50%, render: 50%}}
