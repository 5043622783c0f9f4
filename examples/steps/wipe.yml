# on_leave: [{ansible: wipe.yml}]
# reconcile limits the play to the nodes that are fenced and empty.
- name: Wipe what the last group left behind
  hosts: all
  gather_facts: false
  tasks:
    - name: Remove the group's scratch folder
      ansible.builtin.file:
        path: "{{ scratch_root | default('/scratch') }}/{{ reconcile_from }}"
        state: absent
