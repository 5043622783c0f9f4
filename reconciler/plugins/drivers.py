"""Groups that plugins run. Whatever goes wrong in a plugin comes back as unknown nodes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from reconciler.drivers.interface import (
    Context,
    Driver,
    Observation,
    Sightings,
    all_unknown,
    all_unread,
)
from reconciler.model.errors import FailedError, InputError, Mistake
from reconciler.model.finding import Finding
from reconciler.model.plan import Move
from reconciler.model.policy import Group, Policy
from reconciler.plugins.driver_guest import DriverGuest
from reconciler.plugins.interface import Options, PluginSystem
from reconciler.plugins.worker import Worker
from reconciler.remote.commands import Command, Result


def drivers(groups: Sequence[Group], context: Context) -> list[Driver]:
    """Raises InputError."""
    return [_hosted(instance, context) for instance in _load(groups)]


def check_drivers(policy: Policy) -> None:
    """Load the policy's driver plugins and check their options, without calling them."""
    _load(policy.groups.values())


def check_timeouts(policy: Policy) -> None:
    """A `drain_timeout` or a `recall` needs a plugin that can end running work."""
    mistakes = []
    for groups in policy.group_variants:
        timed = [group for group in groups.values() if group.may_time_out(groups.values())]
        for instance in _load(timed):
            for group in () if instance.worker.description.stops_work else instance.groups:
                why = f'the plugin of {group.name} has no "stop" or "evict" to end running work'
                if group.drain_timeout_s is not None:
                    line = instance.worker.reference.line
                    mistakes.append((line, f"groups.{group.name}.drain_timeout: {why}."))
                mistakes += (
                    (
                        owner.loans.recall_line,
                        f'groups.{name}.loans.recall: {why}. Leave {group.name} out of "to".',
                    )
                    for name, owner in groups.items()
                    if owner.loans.recall_s is not None and owner.lends_to(group)
                )
    if mistakes:
        raise InputError(*(Mistake(policy.source, *each) for each in dict.fromkeys(mistakes)))


@dataclass(slots=True)
class _Instance:
    worker: Worker
    groups: list[Group] = field(default_factory=list)
    options: dict[str, Options] = field(default_factory=dict)


def _load(groups: Iterable[Group]) -> list[_Instance]:
    instances: dict[object, _Instance] = {}
    mistakes: list[Mistake] = []
    for group in groups:
        if plugin := group.driver.plugin:
            code = plugin.name, plugin.path
            try:
                instance = instances.get(code) or _Instance(Worker(plugin, DriverGuest))
                instance.options[group.name] = instance.worker.options(plugin)
            except InputError as error:
                mistakes += error.mistakes
            else:
                instance.groups.append(group)
                shared = instance.worker.description.runs_several
                instances[code if shared else group.name] = instance
    if mistakes:
        raise InputError(*mistakes)
    return list(instances.values())


def _hosted(instance: _Instance, context: Context) -> Driver:
    class Hosted(_StandIn):
        shows_drains = instance.worker.description.shows_drains
        hosts_spares = instance.worker.description.hosts_spares

    return Hosted(instance, context)


class _StandIn(PluginSystem):
    def __init__(self, instance: _Instance, context: Context) -> None:
        super().__init__(instance.groups, context, instance.options)
        self._name = ", ".join(self.groups)
        self._worker = instance.worker
        self._probe_failure = ""

    def probes(self, nodes: Sequence[str], *, queue: bool) -> Sequence[Command]:
        self._probe_failure = ""
        try:
            return self._vetted(self._call("probes", nodes, queue))
        except FailedError as error:
            self._probe_failure = str(error)
            return ()

    def observe(
        self, nodes: Sequence[str], answers: Sequence[Result], *, queue: bool
    ) -> Observation:
        try:
            if self._probe_failure:
                raise FailedError(self._probe_failure)
            seen: Observation = self._call("observe", nodes, answers, queue)
        except FailedError as error:
            return all_unread(self.groups, f"{self._name}: {error}")
        if not self._worker.secrets:
            return seen
        hide, name = cache(self._worker.presentable), self._name
        return replace(
            seen,
            nodes=self._redacted(seen.nodes),
            jobs=[replace(job, reason=hide(job.reason)) for job in seen.jobs],
            problems=[
                replace(one, message=f"{name}: {hide(one.message)}") for one in seen.problems
            ],
            stuck=[replace(one, reason=hide(one.reason)) for one in seen.stuck],
        )

    def drain(self, moves: Sequence[Move]) -> Sightings:
        return self._step("drain", moves)

    def remove(self, moves: Sequence[Move]) -> Sightings:
        return self._step("remove", moves)

    def add(self, moves: Sequence[Move]) -> Sightings:
        return self._step("add", moves)

    def evict(self, moves: Sequence[Move]) -> Sightings:
        return self._step("evict", moves)

    def stop(self, moves: Sequence[Move]) -> Sightings:
        return self._step("stop", moves)

    def diagnose(self, nodes: Sequence[str]) -> Sequence[Finding]:
        try:
            findings: list[Finding] = self._call("diagnose", nodes)
        except FailedError as error:
            return [Finding("error", self._name, str(error))]
        hide = self._worker.presentable
        return [replace(f, message=hide(f.message), remedy=hide(f.remedy)) for f in findings]

    def _step(self, action: str, moves: Sequence[Move]) -> Sightings:
        try:
            may_write = self.context.may_write
            seen = self._worker.call("step", action, moves, answer=self._answer, locked=may_write)
            return self._redacted(seen)
        except FailedError as error:
            return all_unknown((move.node for move in moves), error)

    def _call(self, method: str, *arguments: object) -> Any:
        return self._worker.call(method, *arguments, answer=self._answer)

    def _answer(self, question: str, *details: Any) -> object:
        context = self.context
        match question:
            case "run":
                return context.runner.run(self._vetted(*details))
            case "may_write":
                return context.may_write()
            case "remembered":
                fences = context.fences
                own = [
                    {name: set(of.get(name, ())) for name in self.groups}
                    for of in (context.recorded, context.drained)
                ]
                return *own, (fences.fleet, set(fences.inherited))
            case "setting":
                nodes = [replace(node, vars={}) for node in context.fleet.values()]
                return list(self.groups.values()), self.options, nodes
            case "keys":
                return list(self._mapping(*details))
        path, key = details
        failure, value = _look_up(self._mapping(path), key)
        if path[0] == "vars" and not failure:
            self._worker.note_passwords({key: value}, {})
        return failure, value

    def _mapping(self, path: Sequence[str]) -> Mapping[str, object]:
        return self.context.hosts if path[0] == "hosts" else self.context.fleet[path[1]].vars

    def _redacted(self, seen: Sightings) -> Sightings:
        if not self._worker.secrets:
            return seen
        hide = cache(self._worker.presentable)
        return {
            name: replace(
                one,
                held=hide(one.held),
                unknown=hide(one.unknown),
                barred=tuple(replace(bar, reason=hide(bar.reason)) for bar in one.barred),
                anchored=hide(one.anchored),
                unsettled=hide(one.unsettled),
                error=hide(one.error),
                refence=hide(one.refence),
                awaited=hide(one.awaited),
                stuck=hide(one.stuck),
            )
            for name, one in seen.items()
        }

    def _vetted(self, commands: Sequence[Command]) -> list[Command]:
        for command in commands:
            if command.host not in self.context.hosts:
                plugin = f'The plugin "{self._worker.reference.name}"'
                host = self._worker.presentable(f'"{command.host}"')
                raise FailedError(f"{plugin} named the unknown host {host}.")
        if not self._worker.secrets:
            return list(commands)
        # The script is journalled, and may hold the password in any form.
        label = f"a command of {self._name}'s plugin"
        secrets = self._worker.secrets
        return [
            replace(one, label=label, secrets=(one.script, *one.secrets, *secrets))
            for one in commands
        ]


def _look_up(mapping: Mapping[str, object], key: str) -> tuple[type[Exception] | None, object]:
    """The value, or the exception for the plugin to meet in its place."""
    try:
        return None, mapping[key]
    except KeyError:
        return KeyError, key
    except InputError as error:
        return ValueError, str(error)
