# For inventories/campus.ini: a university's cluster, with unlike hardware and two owners.
#
#   reconcile -i inventories/campus.ini -p policies/campus.yaml --dry-run
version: 1
# The large-memory nodes and the chemists' own are left out, so they never move.
nodes: cpu:a100:physics_nodes

groups:
  # The partition `short` has the same nodes and a lower time limit. Its jobs count for batch,
  # and those of `scavenger`, which Slurm preempts, count for nobody.
  batch:
    driver: slurm
    controller: head
    nodes: cpu
    min: 4
  gpu:
    driver: slurm
    controller: head
    nodes: a100:physics_nodes
    min: {a100: 2}
  # The physicists bought four nodes. They lend up to three, and get them back within four hours.
  physics:
    driver: slurm
    controller: head
    nodes: physics_nodes
    owns: physics_nodes
    loans: {max: 3, after: 0s, recall: 4h}
  # Runners for the university's GitLab borrow CPU nodes that Slurm has no work for.
  ci:
    driver: systemd
    unit: gitlab-runner.service
    nodes: cpu
    stop_is_safe: true
    demand: {host: head, command: ci-queue --json}
    sla: 2d

pools:
  cpus: {nodes: cpu, share: 100%, algorithm: deadline}
  gpus: {nodes: "a100:physics_nodes", share: 100%, algorithm: deadline}

guards:
  in_flight: 25%
