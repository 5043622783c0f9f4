"""Service groups: their policies, and their drivers without the engine."""

from reconciler.drivers.interface import Context
from reconciler.drivers.registry import drivers
from reconciler.drivers.services.spec import Hooks
from reconciler.model.fleet import Host, Node
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.model.specs import Template
from reconciler.remote.connections import connect


def template(text):
    return Template(text, "policy.yaml", 10)


def hooks(files=None, **settings):
    """`Hooks`, from plain text."""
    names = ("drain", "undrain", "busy", "drained", "health", "opt_out")
    given = {k: template(v) if v and k in names else v for k, v in settings.items() if v != "none"}
    sources = {str(path): Template(text, "worker.j2") for path, text in (files or {}).items()}
    return Hooks(files=sources, **given)


class Recorder:
    """A real remote, which keeps each batch that it is given."""

    def __init__(self, names, ssh_config=None, **settings):
        connection = "openssh" if ssh_config else "local"
        hosts = {name: Host(name, connection, **settings) for name in names}
        self._remote = connect(hosts, ssh_config=ssh_config)
        self.batches = []
        self.close = self._remote.close

    def run(self, commands):
        if commands:
            self.batches.append(commands)
        return self._remote.run(commands)


class Service:
    """The group `render`, of one spec. A step or a look gives the first node's sighting."""

    group = "render"

    def __init__(self, spec, runner, nodes=("n1",), recorded=()):
        fleet = {n.name: n for n in (Node(n) if isinstance(n, str) else n for n in nodes)}
        self.nodes, self.runner = list(fleet), runner
        context = Context(runner, fleet, {}, {self.group: recorded})
        (self.driver,) = drivers([Group(self.group, spec, frozenset(fleet))], context)

    def observe(self):
        probes = self.driver.probes(self.nodes, queue=True)
        return self.driver.observe(self.nodes, self.runner.run(probes), queue=True)

    def look(self):
        return self.observe().nodes[self.nodes[0]]

    def step(self, action, cause="manual"):
        source = self.group if action != "add" or cause == "files" else None
        destination = self.group if action == "add" else None
        moves = [Move(self.nodes[0], source, destination, cause, "a test")]
        return getattr(self.driver, action)(moves)[self.nodes[0]]

    def findings(self):
        return [(each.level, each.message) for each in self.driver.diagnose(self.nodes)]


def static_policy(groups, split, **settings):
    """A policy over `compute`, which may move all of it at once."""
    return {
        "version": 1,
        "nodes": "compute",
        "groups": groups,
        "pools": {"main": {"share": "100%", "algorithm": "static", "split": split}},
        "guards": {"max_change": "100%", "in_flight": "100%"},
        **settings,
    }
