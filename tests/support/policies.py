"""Policies written to a folder and loaded against one small inventory."""

import textwrap

import pytest

from reconciler.config.inventory import load_inventory
from reconciler.config.policy import load_policy
from reconciler.model.errors import InputError

INVENTORY = """\
[controllers]
head
backup
[cpu]
n[01:08]
[gpu]
g[1:2]
[compute:children]
cpu
gpu
[workstations]
w[1:4]
"""

SECTIONS = {
    "version": "1",
    "nodes": "compute",
    "groups": "{batch: &slurm {driver: slurm, controller: head}, debug: *slurm}",
    "pools": "{main: {share: 100%, algorithm: deadline}}",
}


class Policies:
    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "policy.yaml"
        (folder / "hosts.ini").write_text(INVENTORY)
        self.inventory = load_inventory([folder / "hosts.ini"])

    def from_text(self, text):
        self.path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return load_policy(self.path, self.inventory)[0]

    def load(self, **sections):
        """A valid policy with these top-level sections in place of its own, one a line."""
        return self.from_text("".join(f"{k}: {v}\n" for k, v in (SECTIONS | sections).items()))

    def group(self, keys, **sections):
        return self.load(groups=f"{{it: {{{keys}}}}}", **sections).groups["it"]


def mistakes(action, *arguments, **keywords):
    """What `action` finds wrong, each as `line: message`."""
    with pytest.raises(InputError) as raised:
        action(*arguments, **keywords)
    return [f"{mistake.line}: {mistake.message}" for mistake in raised.value.mistakes]


def mistake(action, *arguments, **keywords):
    """The one thing that `action` finds wrong."""
    (only,) = mistakes(action, *arguments, **keywords)
    return only
