# The job with `raw`, which needs no Python on the hosts and is Ansible's fastest way.
- hosts: all
  gather_facts: false
  tasks:
    - raw: "{{ read.format(host=inventory_hostname) }}"
      register: seen
      failed_when: seen.rc > 1
    - raw: "{{ change.format(host=inventory_hostname) }}"
      when: seen.rc == 1
