# Ansible loads callback_plugins/ beside any playbook that it is given. Unlike a setting, that
# leaves the site's own callbacks as they are.
- name: Report to reconcile
  hosts: all
  gather_facts: false
  tasks: []
