# For inventories/production: CPU nodes follow the queues, GPU nodes are split as declared,
# and workstations render outside office hours.
#
#   reconcile -i inventories/production -p policies/production.yaml --dry-run
version: 1
nodes: compute:workstations

groups:
  batch:
    driver: slurm
    controller: controllers
    membership_file: /etc/slurm/reconcile.conf
    nodes: compute
    min: {all: 40, gpu: 4}
  interactive:
    driver: slurm
    controller: controllers
    membership_file: /etc/slurm/reconcile.conf
    nodes: cpu
    min: 4
    max: 30
    # Someone is waiting at a prompt, so these jobs are due soon after their submission.
    sla: 10m
  render:
    driver: systemd
    unit: render-worker.service
    nodes: compute
    drain: renderctl pause
    undrain: renderctl resume
    busy: renderctl is-busy
    drained: renderctl is-paused
    health: test -d /mnt/assets
    files:
      /etc/render/worker.env: ../templates/worker.env.j2
    demand: {host: controllers, command: renderctl queue --json}
    sla: 4h
  desks:
    driver: windows
    service: RenderWorker
    nodes: workstations
    # This worker hands its frame back to the queue when it is stopped.
    stop_is_safe: true
    # An artist who creates this file gets the machine back: the worker stops, and stays off.
    opt_out_file: 'C:\ProgramData\Render\opt-out'

pools:
  # The most urgent work first, with a part kept so that one user can't take everything.
  urgent: {nodes: cpu, share: 70%, algorithm: deadline}
  fair: {nodes: cpu, share: 30%, algorithm: fair_share}
  gpus: {nodes: gpu, share: 100%, algorithm: static, split: {batch: 75%, render: 25%}}
  desks: {nodes: workstations, share: 100%, algorithm: static, split: {desks: 100%}}

schedules:
  - name: office hours
    when: {days: mon-fri, from: "07:30", to: "19:00", timezone: Europe/Berlin}
    pools:
      desks: {split: {desks: 0}}
    groups:
      interactive: {min: 12}

guards:
  in_flight: 5%
  per_hour: 120

# The lock and the journal don't fail over, so this is one host and not the pair.
state: {host: head1.example.com, path: /var/lib/reconcile/production}
