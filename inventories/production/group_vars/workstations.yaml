# Windows has no sudo, so the account itself must be allowed to control the service.
ansible_become: false

# No scheduler knows these machines, so their hardware is declared here.
reconcile_cpus: 24
reconcile_memory: 64G
