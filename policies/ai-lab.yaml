# For inventories/ai-lab.ini: inference by day and training by night, on the same GPU nodes.
#
#   reconcile -i inventories/ai-lab.ini -p policies/ai-lab.yaml --dry-run
version: 1
nodes: gpu

groups:
  train:
    driver: slurm
    controller: head
  # Replicas never end, so they are packed onto fewer nodes when training waits. A node's worth of
  # room is kept for the next burst, for as long as no job waits for it.
  infer:
    driver: kubernetes
    host: kube
    block_label: topology.kubernetes.io/zone
    consolidate: true
    headroom: 1
    sla: 5m

pools:
  main: {share: 100%, algorithm: deadline}

guards:
  in_flight: 25%
