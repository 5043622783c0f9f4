# For inventories/vagrant with RECONCILE_WINDOWS: starts the worker on the Windows guest.
version: 1
nodes: workstations

groups:
  desks:
    driver: windows
    service: Worker
    stop_is_safe: true

pools:
  main: {share: 100%, algorithm: static, split: {desks: 100%}}

state: {host: head, path: /var/lib/reconcile/windows}
