"""A driver plugin inside its process: loading it, its view of the run, and checking its answers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from types import GenericAlias
from typing import Any

import msgspec

from reconciler.documents.layout import layout
from reconciler.drivers.interface import Context, Driver, Fences, Observation, Sighting
from reconciler.model.finding import Finding
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.model.snapshot import Job
from reconciler.model.specs import PluginRef
from reconciler.plugins.description import Description
from reconciler.plugins.interface import PluginDriver, PluginSystem
from reconciler.plugins.loading import DRIVERS, load, schema_of, summary_of
from reconciler.plugins.resource_control.adapter import Adapter
from reconciler.plugins.resource_control.api import PACKAGE, provide_control
from reconciler.plugins.resource_control.choice import choose, metadata_in, modules_in
from reconciler.plugins.resource_control.node_lists import one_at_a_time
from reconciler.plugins.wire import Guest, Line, MisconductError
from reconciler.remote.commands import Command, Result


class DriverGuest(Guest):
    def __init__(self, reference: PluginRef, line: Line) -> None:
        super().__init__(reference, line)
        self._recorded: dict[str, Collection[str]] = {}
        self._drained: dict[str, Collection[str]] = {}
        self._fences = Fences()
        provide_control()
        path = reference.path
        modules = (
            modules_in(path) if path and path.is_dir() else [load(reference, DRIVERS, PACKAGE)]
        )
        if (path and path.is_dir()) or metadata_in(modules[0]):
            self._metadata = choose(modules, reference.choose)
            summary = f"{self._metadata.name()}, at priority {self._metadata.priority()}"
            kind: type[Driver] = Adapter
            about = Description("resource control", summary, {"type": "object"})
        else:
            self._native = _driver_class(modules[0])
            kind = self._native
            about = Description("native", summary_of(modules[0]), schema_of(modules[0]))
        self.description = replace(
            about,
            shows_drains=bool(kind.shows_drains),
            hosts_spares=bool(kind.hosts_spares),
            stops_work=(kind.stop, kind.evict) != (Driver.stop, Driver.evict),
            runs_several=issubclass(kind, PluginSystem),
        )

    def probes(self, nodes: Sequence[str], queue: bool) -> list[Command]:
        commands = _conform(self._driver.probes(nodes, queue=queue), list[Command], "probes")
        if any(command.writes for command in commands):
            raise MisconductError("gave a probe that writes.")
        return list(commands)

    def observe(self, nodes: Sequence[str], answers: Sequence[Result], queue: bool) -> Observation:
        driver = self._ready()
        seen: Observation = _conform(
            driver.observe(nodes, answers, queue=queue), Observation, "observe"
        )
        _conform(seen.jobs, GenericAlias(list, layout(Job)), "observe, in its jobs")
        self._check_groups(seen.nodes, [*(job.group for job in seen.jobs), *seen.refuses_wide])
        if not any(problem.unread_groups for problem in seen.problems):
            _check_complete(seen.nodes, nodes, "observe")
        return seen

    def step(self, action: str, moves: Sequence[Move]) -> dict[str, Sighting]:
        answer = getattr(self._ready(), action)(moves)
        seen: dict[str, Sighting] = _conform(answer, dict[str, Sighting], action)
        self._check_groups(seen)
        if action not in ("evict", "stop"):
            _check_complete(seen, [move.node for move in moves], action)
        return seen

    def diagnose(self, nodes: Sequence[str]) -> list[Finding]:
        return list(_conform(self._ready().diagnose(nodes), list[Finding], "diagnose"))

    def _ready(self) -> Driver:
        recorded, drained, fences = self.line.ask("remembered")
        self._fences.fleet, self._fences.inherited = fences
        self._recorded.update(recorded)
        self._drained.update(drained)
        return self._driver

    @cached_property
    def _driver(self) -> Driver:
        groups: list[Group]
        groups, options, nodes = self.line.ask("setting")
        fleet = {n.name: replace(n, vars=_Distant(self.line, "vars", n.name)) for n in nodes}
        context = Context(
            _Runner(self.line),
            fleet,
            _Distant(self.line, "hosts"),
            self._recorded,
            self._drained,
            lambda: self.line.ask("may_write"),
            self._fences,
        )
        own = options[groups[0].name]
        if self.description.interface == "native":
            if issubclass(self._native, PluginSystem):
                return self._native(groups, context, options)
            return self._native(groups[0], context, own)
        control = one_at_a_time(self._metadata.create_instance(own or None))
        return Adapter(groups[0], context, control, self.line.progress)

    def _check_groups(self, seen: Mapping[str, Sighting], more: Sequence[str] = ()) -> None:
        named = {
            group for sighting in seen.values() for group in (*sighting.groups, *sighting.listed_in)
        }
        if strange := named.union(more) - self._driver.groups.keys():
            raise MisconductError(f'named the group "{min(strange)}", which is not its own.')


def _driver_class(plugin: Any) -> type[PluginDriver] | type[PluginSystem]:
    kind = getattr(plugin, "DRIVER", None)
    if not (isinstance(kind, type) and issubclass(kind, PluginDriver | PluginSystem)):
        raise MisconductError("defines neither DRIVER, a PluginDriver class, nor PluginMetadata.")
    return kind


def _conform(answer: object, kind: Any, method: str) -> Any:
    """A copy made of our own classes alone, with every field's type checked."""
    try:
        plain = msgspec.to_builtins(answer, builtin_types=[bytes], enc_hook=_as_dict)
        return msgspec.convert(plain, kind)
    except (msgspec.ValidationError, TypeError) as error:
        raise MisconductError(f"returned something wrong from {method}: {error}") from error


def _as_dict(value: object) -> object:
    if not isinstance(value, Mapping):
        raise TypeError(f"a {type(value).__name__} does not belong there")
    return dict(value)


def _check_complete(seen: Mapping[str, Sighting], nodes: Sequence[str], method: str) -> None:
    if missing := [node for node in nodes if node not in seen]:
        more = f" and {len(missing) - 1} more" if missing[1:] else ""
        raise MisconductError(f"returned from {method} no sighting of {missing[0]}{more}.")


class _Runner:
    """Commands go through the run's own connections, so they are gated and journalled."""

    def __init__(self, line: Line) -> None:
        self._line = line

    def run(self, commands: Sequence[Command]) -> list[Result]:
        results: list[Result] = self._line.ask("run", _conform(commands, list[Command], "run"))
        return results


class _Distant(Mapping[str, Any]):
    """One of the inventory's mappings, whose values are only worked out when asked for."""

    def __init__(self, line: Line, *path: str) -> None:
        self._line = line
        self._path = path

    def __getitem__(self, key: str) -> Any:
        kind, body = self._line.ask("item", self._path, key)
        if kind:
            raise kind(body)
        return body

    def __iter__(self) -> Iterator[str]:
        yield from self._line.ask("keys", self._path)

    def __len__(self) -> int:
        return len(self._line.ask("keys", self._path))
