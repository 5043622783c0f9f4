"""on_join: [{pyinfra: prepare.py}]

The inventory's variables are in host.data, beside reconcile_from and reconcile_to.
"""

from pyinfra import host
from pyinfra.operations import files

files.directory(
    name="Make the new group's scratch folder",
    path=f"{host.data.get('scratch_root', '/scratch')}/{host.data.reconcile_to}",
    mode="1777",
)
