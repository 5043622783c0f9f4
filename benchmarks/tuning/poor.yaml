# Set badly on purpose, for docs/tune.md.
version: 1
nodes: compute

groups:
  a: {driver: slurm, controller: head, min: 30}  # never be short
  b: {driver: slurm, controller: head}
  c: {driver: slurm, controller: head, min: 30}
  d: {driver: slurm, controller: head}

pools:
  urgent: {share: 70%, algorithm: deadline}
  fair: {share: 30%, algorithm: fair_share}

guards:
  min_stay: 4h  # moves are scary
