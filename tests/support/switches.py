"""The simplest real group: a node is a member of `on` while a file with its name exists."""

import subprocess
import tempfile
from pathlib import Path

from tests.support.site import Site


class Switches:
    """Hosts head and n1 to n5. With no SSH configuration they are all this machine."""

    def __init__(self, folder, ssh_config=None):
        self.folder, self.ssh_config = folder, ssh_config
        self.gate, self.state = folder / "gate", folder / "state"
        (folder / "on").mkdir()
        (folder / "log").touch()

    def site(self, **settings):
        site = Site(Path(tempfile.mkdtemp(dir=self.folder)), self.ssh_config)
        local = "" if self.ssh_config else "[all:vars]\nansible_connection=local\n"
        site.inventory(f"head\n[fleet]\nn[1:5]\n[fleet:vars]\ntoken=hunter2\n{local}")
        self.edit(site, **settings)
        return site

    def edit(self, site, on, guards=(), **group):
        """An add stays for as long as `gate` exists."""
        here = f"cd {self.folder} &&"
        commands = {
            "check": f"{here} test -e on/{{{{ node.name }}}}",
            "add": f"{here} echo add {{{{ node.name }}}} >>log &&"
            " while [ -e gate ]; do sleep 0.1; done && touch on/{{ node.name }}",
            "remove": f"{here} echo remove {{{{ node.name }}}} >>log && rm on/{{{{ node.name }}}}",
        }
        pool = {"share": "100%", "algorithm": "static"}
        policy = {
            "version": 1,
            "nodes": "fleet",
            "groups": {"on": {"driver": "command", "stop_is_safe": True, **commands, **group}},
            "pools": {
                "in": {**pool, "nodes": on, "split": {"on": "rest"}},
                "out": {**pool, "nodes": f"fleet:!{on.replace(',', ':!')}", "split": {"on": 0}},
            },
            "guards": dict(guards),
            "state": {"host": "head", "path": str(self.state)},
        }
        # A loop may be reading it.
        site.policy(policy, "next.yaml").replace(site.folder / "policy.yaml")
        site.env["RECONCILE_POLICY"] = "policy.yaml"

    def members(self):
        return sorted(path.name for path in (self.folder / "on").iterdir())

    def log(self):
        return (self.folder / "log").read_text().splitlines()

    def stored(self):
        return {path: path.read_bytes() for path in self.state.rglob("*") if path.is_file()}

    def lock_is_free(self):
        return subprocess.run(["flock", "-n", self.state / "lock", "true"]).returncode == 0
