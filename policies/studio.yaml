# For inventories/studio.ini: an animation studio, with no Slurm.
#
#   reconcile -i inventories/studio.ini -p policies/studio.yaml --dry-run
version: 1
nodes: blades:linux_desks:windows_desks

groups:
  # A blade for every four frames that are queued or rendering.
  # A busy worker is stopped at once, and frames that it doesn't finish go back to the queue.
  render:
    driver: systemd
    unit: celery-render.service
    nodes: blades
    stop_is_safe: true
    min: 1
    scale:
      host: head
      command: redis-cli eval "return redis.call('llen', 'celery') + redis.call('hlen', 'unacked')" 0
      per_node: 4
  # When blades are scarce, builds go first.
  ci:
    driver: systemd
    unit: gitlab-runner.service
    nodes: blades
    stop_is_safe: true
    max: 4
    sla: 10m
    scale: {prometheus: "http://head:9090", query: sum(ci_jobs), per_node: 1}
  # Desks render at night, unless someone is using them.
  linux:
    driver: systemd
    unit: celery-render.service
    nodes: linux_desks
    stop_is_safe: true
    intermittent: true
    opt_out: in-use
  windows:
    driver: windows
    service: Render
    nodes: windows_desks
    stop_is_safe: true
    intermittent: true
    opt_out: in-use

pools:
  blades: {nodes: blades, share: 100%, algorithm: deadline, groups: [render, ci]}
  linux_desks: {nodes: linux_desks, share: 100%, algorithm: static, split: {linux: 0}}
  windows_desks: {nodes: windows_desks, share: 100%, algorithm: static, split: {windows: 0}}

schedules:
  - name: night
    when: {from: "20:00", to: "07:00", timezone: Europe/London}
    pools:
      linux_desks: {split: {linux: 100%}}
      windows_desks: {split: {windows: 100%}}

state: {host: head}
