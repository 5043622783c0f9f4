import shutil

import pytest

from tests.support.services import static_policy

pytestmark = pytest.mark.skipif(not shutil.which("flock"), reason="a state host needs flock")

QUEUES = '''
"""A scheduler whose nodes are files. Each holds its queue's name, and `!` once drained."""
from pathlib import Path
from reconciler.plugins.interface import Observation, PluginSystem, Sighting

OPTIONS = {"type": "object", "properties": {"queue": {"type": "string"}}}

class Queues(PluginSystem):
    def observe(self, nodes, answers, *, queue):
        return Observation({node: self.sight(node) for node in nodes})

    def sight(self, node):
        text = Path(__file__).with_name(node).read_text()
        groups = tuple(name for name in self.groups if self.options[name]["queue"] in text)
        return Sighting(groups, open="!" not in text, drained="!" in text)

    def write(self, moves, change):
        for move in moves:
            file = Path(__file__).with_name(move.node)
            file.write_text(change(move, file.read_text()))
        return {move.node: self.sight(move.node) for move in moves}

    def drain(self, moves):
        return self.write(moves, lambda move, text: text + "!")

    def remove(self, moves):
        return self.write(moves, lambda move, text: "!")

    def add(self, moves):
        return self.write(moves, lambda move, text: self.options[move.destination]["queue"])

DRIVER = Queues
'''


def test_one_plugin_runs_several_groups_of_one_scheduler(site):
    site.write("queues.py", QUEUES)
    nodes = [site.write(node, "short") for node in ("n1", "n2")]
    site.inventory("head\n[compute]\nn[1:2]\n[all:vars]\nansible_connection=local")
    groups = {
        name: {"driver": {"plugin": "queues.py"}, "options": {"queue": queue}}
        for name, queue in {"a": "short", "b": "long"}.items()
    }
    state = {"host": "head", "path": str(site.folder / "state")}
    site.policy(static_policy(groups, {"a": 1, "b": 1}, state=state))
    assert site.apply()["status"] == "converged"
    assert sorted(node.read_text() for node in nodes) == ["long", "short"]
    site.run("--check")
