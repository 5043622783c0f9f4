"""A service group that borrows the campus's nodes, run by farmctl on the head node."""

import shutil
from pathlib import Path

from tests.lab.base import scratch, sh

HOOKS = ("check", "add", "remove", "drain", "undrain", "busy", "drained", "health")


class Farm:
    def __init__(self):
        self.folder = scratch("farm")
        self.command = shutil.copy(Path(__file__).with_name("farmctl"), self.folder)
        (self.folder / "record").touch()

    def group(self):
        hooks = {hook: f"{self.command} {hook} {{{{ node.name }}}}" for hook in HOOKS}
        return {"driver": "command", "host": "head", **hooks}

    def do(self, verb, node):
        sh(self.command, verb, node)

    def workers(self):
        """The process id of each."""
        found = {}
        for path in self.folder.glob("*.worker"):
            try:
                pid = path.read_text().strip()
            except FileNotFoundError:
                continue
            if pid and Path("/proc", pid).exists():
                found[path.stem] = pid
        return dict(sorted(found.items()))

    def marked(self, mark):
        """The nodes that are `paused`, `held` or `broken`, or that have a `task`."""
        return sorted({path.name.partition(".")[0] for path in self.folder.glob(f"*.{mark}")})

    def break_hook(self, node, hook):
        (self.folder / f"{node}.{hook}.broken").touch()

    def mend_hooks(self):
        for path in self.folder.glob("*.broken"):
            path.unlink()

    def record(self):
        return (self.folder / "record").read_text().splitlines()

    def close(self):
        for node in self.workers():
            self.do("close", node)
