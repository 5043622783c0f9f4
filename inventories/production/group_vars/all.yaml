ansible_user: reconcile
ansible_become: true
render_server: render.example.com
