"""What every driver must do, as pytest tests.

Subclass `DriverContract` under a name that starts with `Test`, and give it a fixture `system` that
returns a `System`. Nothing else in the package imports this module, so only its users need pytest.
"""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from reconciler.drivers.interface import Context, Driver, Observation, Sighting, Sightings
from reconciler.drivers.plugin.spec import PluginSpec
from reconciler.model.fleet import Host, Node
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.model.specs import PluginRef
from reconciler.plugins.drivers import drivers
from reconciler.remote.commands import Runner
from reconciler.remote.connections import connect


class System(Protocol):
    """A driver, and a way to its system that doesn't go through it.

    Each test starts with `nodes` as idle members of `group`.
    """

    driver: Driver
    group: str
    nodes: Sequence[str]
    """At least one. With more, the tests check that the others are left alone."""

    def takes_work(self, node: str) -> bool:
        """Whether the system's own tools show it as a member that is in service."""

    def start_work(self, node: str) -> None:
        """Make it busy, with work that must not be stopped."""

    def end_work(self, node: str) -> None:
        """Let that work end. Assert here that it had not been killed."""

    def hold(self, node: str) -> None:
        """Take it out of service, or opt it out, as an administrator would."""

    def cut_off(self) -> None:
        """Make the system unreadable for the rest of the test."""


def load_driver(
    plugin: Path, group: str, nodes: Sequence[str], runner: Runner | None = None, **options: object
) -> Driver:
    """A plugin's driver as a run would host it, with `nodes` as its recorded members.

    Without a `runner`, the nodes' commands run on this machine.
    """
    hosts = {name: Host(name, connection="local") for name in nodes}
    runner = runner or connect(hosts, ssh_config=None, transport=None)
    fleet = {name: Node(name) for name in nodes}
    spec = PluginSpec(PluginRef(plugin.stem, plugin, options, source=str(plugin)))
    context = Context(runner, fleet, hosts, {group: nodes})
    return drivers([Group(group, spec, frozenset(nodes))], context)[0]


class DriverContract:
    patience_s = 60
    """How long the system may take to show a change."""

    def test_a_member_leaves_and_returns_and_each_step_is_safe_to_repeat(
        self, system: System
    ) -> None:
        node, *others = system.nodes
        before = _observe(system).nodes
        assert all(_in_service(system, before[name]) for name in system.nodes), before
        for _ in range(2):
            seen = self._step(system, "drain", node)
            assert seen.groups == (system.group,), f"a drained node is still a member: {seen}"
            if system.driver.shows_drains:
                assert seen.drained and not seen.open, f"the drain must show: {seen}"
            assert not (seen.fenced_for or seen.refence), f"it is on its way to spare: {seen}"
        for _ in range(2):
            seen = self._step(system, "remove", node)
            assert not (seen.groups or seen.open or seen.held), f"it must have left: {seen}"
        assert not system.takes_work(node), "the system still gives work to a removed node"
        assert not _observe(system).nodes[node].groups, "a removed node is observed as a member"
        for _ in range(2):
            seen = self._step(system, "add", node)
            assert _in_service(system, seen), f"it must be back in service: {seen}"
        assert all(map(system.takes_work, (node, *others))), "the system lacks a member"

    def test_a_busy_node_stays_until_its_work_has_ended(self, system: System) -> None:
        node = system.nodes[0]
        system.start_work(node)
        self._step(system, "drain", node)
        seen = self._step(system, "remove", node)
        assert seen.busy and seen.groups, f"a busy node must be left as it is: {seen}"
        system.end_work(node)
        deadline = time.monotonic() + self.patience_s
        while (seen := self._step(system, "remove", node)).groups:
            assert time.monotonic() < deadline, f"its work has ended, but it stays: {seen}"
            time.sleep(0.2)

    def test_adding_a_busy_member_cancels_its_drain_and_keeps_its_work(
        self, system: System
    ) -> None:
        node = system.nodes[0]
        system.start_work(node)
        self._step(system, "drain", node)
        seen = self._step(system, "add", node)
        assert _in_service(system, seen), f"it must be back in service: {seen}"
        assert system.takes_work(node), "the drain was not lifted"
        system.end_work(node)

    def test_no_step_touches_a_node_that_was_held_after_it_was_observed(
        self, system: System
    ) -> None:
        node = system.nodes[0]
        _observe(system)
        system.hold(node)
        took_work = system.takes_work(node)
        for action in ("drain", "remove", "add"):
            seen = _take(system, action, [node])[node]
            assert seen.held, f"{action} must report the hold: {seen}"
            assert system.takes_work(node) == took_work, f"{action} changed a held node"
        assert _observe(system).nodes[node].held, "the hold is gone"

    def test_a_system_that_cannot_be_read_is_unknown_and_never_empty(self, system: System) -> None:
        system.cut_off()
        seen = _observe(system)
        unread = any(system.group in problem.unread_groups for problem in seen.problems)
        for node in system.nodes:
            sighting = seen.nodes.get(node)
            assert sighting.unknown if sighting else unread, f"{node} must be unknown: {seen}"
        for action in ("drain", "remove", "add"):
            for sighting in _take(system, action, system.nodes).values():
                assert sighting.unknown, f"{action} must report it as unknown: {sighting}"

    def _step(self, system: System, action: str, node: str) -> Sighting:
        """Take a step that must work, and wait until the node has settled."""
        seen = _take(system, action, [node])[node]
        deadline = time.monotonic() + self.patience_s
        while seen.changing and not seen.error and time.monotonic() < deadline:
            time.sleep(0.2)
            seen = _observe(system, queue=False).nodes[node]
        assert not (seen.error or seen.unknown or seen.changing), f"{action} failed: {seen}"
        return seen


def _observe(system: System, *, queue: bool = True) -> Observation:
    driver = system.driver
    probes = driver.probes(system.nodes, queue=queue)
    assert not any(probe.writes for probe in probes), "a probe must not write"
    answers = driver.context.runner.run(probes) if probes else []
    return driver.observe(system.nodes, answers, queue=queue)


def _take(system: System, action: str, nodes: Sequence[str]) -> Sightings:
    source, destination = (None, system.group) if action == "add" else (system.group, None)
    moves = [Move(node, source, destination, "manual", "a test", drains=True) for node in nodes]
    sightings: Sightings = getattr(system.driver, action)(moves)
    assert set(nodes) <= sightings.keys(), f"{action} must sight every node that it was given"
    return {node: sightings[node] for node in nodes}


def _in_service(system: System, seen: Sighting) -> bool:
    sidelined = seen.drained or seen.held or seen.unknown
    return seen.groups == (system.group,) and seen.open and not sidelined
