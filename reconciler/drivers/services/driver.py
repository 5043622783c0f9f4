"""One service group. A subclass knows how to put an order to a host, and how to read its answer."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from reconciler.drivers.interface import Context, Driver, Observation, Sighting, Sightings
from reconciler.drivers.languages import Language
from reconciler.drivers.services import diagnosis, orders, reports
from reconciler.drivers.services.orders import HARDWARE, STEPS, Action, File, Hardware, Order
from reconciler.drivers.services.reports import Report
from reconciler.drivers.services.spec import ServiceSpec
from reconciler.model.errors import InputError
from reconciler.model.finding import Finding
from reconciler.model.names import fold
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.model.snapshot import Bar, Problem
from reconciler.remote.commands import Command, Result

_LOOKING = ("check", "busy", "opt_out")
_HOOKS_OF = {
    "look": (*_LOOKING, "drained", "health"),
    "diagnose": (*_LOOKING, "drained", "health"),
    "drain": (*_LOOKING, "drained", "drain"),
    "remove": (*_LOOKING, "drained", "drain", "remove"),
    "add": (*_LOOKING, "drained", "health", "add", "undrain", "drain", "remove"),
}


class ServiceDriver(Driver):
    shows_drains = False

    language: ClassVar[Language]
    masked: ClassVar[str] = "masked"
    on_node = True
    """False where the commands run on another host, whose hardware is not the node's."""

    def __init__(self, group: Group, spec: ServiceSpec, subject: str, context: Context) -> None:
        """`subject` names the service in a sentence."""
        super().__init__([group], context)
        self.group = group
        self.hooks = spec.hooks
        self.subject = subject
        self._templates = spec.commands
        self._private = any(map(orders.mentions_variables, spec.templates))
        self._measured: dict[str, Hardware] = {}
        self._unasked: dict[str, Report] = {}
        self._drained: set[str] = set()
        """The nodes that our steps may have drained."""
        self._overdue: set[str] = set()
        """Those that are being removed whatever work they have."""

    @abstractmethod
    def command(self, order: Order) -> Command: ...

    @abstractmethod
    def parse(self, result: Result) -> Report:
        """The report in the output of a command that ran to its end."""

    def advise(self, report: Report) -> Iterator[Finding]:
        """The platform's own checks of a `diagnose` report."""
        return iter(())

    def probes(self, nodes: Sequence[str], *, queue: bool) -> Sequence[Command]:
        return self._commands(nodes, "look")

    def observe(
        self, nodes: Sequence[str], answers: Sequence[Result], *, queue: bool
    ) -> Observation:
        sightings = {}
        troubled: dict[str, list[str]] = {}
        for name, report in self._reports(nodes, answers).items():
            sightings[name], faults = self._sight(name, report, "look")
            for fault in faults:
                troubled.setdefault(fault, []).append(name)
        problems = [
            Problem(f"{self.group.name}: {fold(names)}: {fault}")
            for fault, names in troubled.items()
        ]
        return Observation(sightings, problems=problems)

    def drain(self, moves: Sequence[Move]) -> Sightings:
        return self._step("drain", moves)

    def remove(self, moves: Sequence[Move]) -> Sightings:
        return self._step("remove", moves)

    def add(self, moves: Sequence[Move]) -> Sightings:
        return self._step("add", moves)

    def stop(self, moves: Sequence[Move]) -> Sightings:
        self._overdue = {move.node for move in moves}
        try:
            return self.remove(moves)
        finally:
            self._overdue = set()

    def diagnose(self, nodes: Sequence[str]) -> Sequence[Finding]:
        answers = self.context.runner.run(self._commands(nodes, "diagnose"))
        findings: list[Finding] = []
        for name, report in self._reports(nodes, answers).items():
            sighting, faults = self._sight(name, report, "diagnose")
            found = list(diagnosis.diagnose(self.group.name, self.subject, sighting, faults))
            if not sighting.unknown:
                found += self.advise(report)
            findings += (replace(finding, nodes=(name,)) for finding in found)
        return findings

    def order(self, name: str, action: Action, move: Move | None = None) -> Order:
        """Every hook is rendered, so that a wrong one shows before any step needs it."""
        values = self._variables(name)
        scripts, secrets = orders.render_hooks(self._templates, values, self.language)
        hooks = {key: scripts[key] for key in _HOOKS_OF[action] if key in scripts}
        if move and move.source == move.destination:
            # Health is a condition of joining. It must not strand a member that we restart.
            hooks.pop("health", None)
        if name in self._overdue:
            # With no hook to say that it is busy, a removal doesn't wait.
            hooks.pop("busy", None)
        if action != "add" and self.group.on_join:
            # Asking ahead would keep out the very nodes that the steps are there to prepare.
            hooks.pop("health", None)
        ours = name in self._drained or name in self.context.drained.get(self.group.name, ())
        if move and move.stays and not ours:
            hooks.pop("undrain", None)
        return Order(
            name,
            action,
            hooks,
            self._files(name) if action == "add" else (),
            force=move is not None and move.cause == "retire",
            measure=action not in STEPS and self._lacks_hardware(name),
            own_drain=ours,
            secrets=secrets,
            private=self._private,
        )

    def time_allowed(self, action: Action) -> float:
        """An add runs its hooks and also waits for the start."""
        return self.hooks.timeout_s * (2 if action == "add" else 1) + 3 * orders.LINGER_S

    def _step(self, action: Action, moves: Sequence[Move]) -> Sightings:
        names = [move.node for move in moves]
        answers = self.context.runner.run(self._commands(names, action, moves))
        sightings = {}
        for name, report in self._reports(names, answers).items():
            sighting, _ = self._sight(name, report, action)
            unread = "" if sighting.asleep else sighting.unknown
            sightings[name] = replace(sighting, error=sighting.error or unread)
            if not sighting.halted and (sighting.drained or not (sighting.held or action == "add")):
                self._drained.add(name)
        return sightings

    def _commands(
        self, nodes: Sequence[str], action: Action, moves: Sequence[Move] = ()
    ) -> list[Command]:
        """A command for each node but those that are left in `_unasked`, with the reason."""
        for name in nodes:
            self._unasked.pop(name, None)
        sized = [*self._templates.values(), *(self.hooks.files.values() if action == "add" else ())]
        if any(map(orders.mentions_hardware, sized)):
            self._measure([name for name in nodes if name not in self._measured])
        move_of = {move.node: move for move in moves}
        commands = []
        for name in nodes:
            try:
                if name not in self._unasked:
                    order = self.order(name, action, move_of.get(name))
                    command = self.command(order)
                    commands.append(
                        replace(command, typed=self._typed(order)) if command.writes else command
                    )
            except InputError as error:
                self._unasked[name] = {"unknown": str(error), "fault": str(error)}
        return commands

    def by_hand(self, order: Order) -> str | None:
        """How a person would start the service for an `add`, or stop it for a `remove`."""
        return order.hooks.get(order.action)

    def _typed(self, order: Order) -> tuple[str, ...]:
        lines = [f"# write {file.path}" for file in order.files]
        if order.action == "drain":
            return tuple(filter(None, [order.hooks.get("drain")]))
        resume = order.hooks.get("undrain") if order.action == "add" else None
        return tuple(filter(None, [*lines, self.by_hand(order), resume]))

    def _measure(self, nodes: Sequence[str]) -> None:
        """A round trip of its own, taken only for templates that can't be rendered without it."""
        names = list(filter(self._lacks_hardware, nodes))
        commands = [self.command(Order(name, "measure", measure=True)) for name in names]
        for name, report in self._reports(names, self.context.runner.run(commands)).items():
            if "unknown" in report:
                self._unasked[name] = report

    def _reports(self, nodes: Sequence[str], answers: Sequence[Result]) -> dict[str, Report]:
        read = {name: self._unasked[name] for name in nodes if name in self._unasked}
        asked = [name for name in nodes if name not in read]
        for name, result in zip(asked, answers, strict=True):
            report = {"unknown": result.cause} if result.fault else self.parse(result)
            if result.fault == "asleep":
                report = {**report, "asleep": ""}
            if hardware := {k: int(report[k]) for k in HARDWARE if report.get(k, "").isdecimal()}:
                self._measured[name] = hardware
            read[name] = reports.presentable(report, confidential=result.command.confidential)
        return read

    def _sight(self, name: str, report: Report, action: Action) -> tuple[Sighting, list[str]]:
        """The node, and the faults in its set-up that a person must mend."""
        if "unknown" in report:
            error, asleep = report.get("error", ""), "asleep" in report
            sighting = Sighting(unknown=report["unknown"], error=error, asleep=asleep)
            return sighting, [report["fault"]] if "fault" in report else []
        group = self.group.name
        recorded = action != "remove" and name in self.context.recorded.get(group, ())
        sighting = reports.sight(report, group, self.subject, self.masked, recorded=recorded)
        stale, faults = self._compare_files(name, report)
        if fault := reports.fault(report, self.subject):
            faults.append(fault)
        opt_out = "opted out" if sighting.opted_out else ""
        bars = [] if sighting.groups else [*faults, report.get("unhealthy"), opt_out]
        hardware = self._measured.get(name, {})
        return replace(
            sighting,
            barred=tuple(Bar(group, reason) for reason in bars if reason),
            stale=() if faults else stale,
            cpus=hardware.get("cpus"),
            memory_mib=hardware.get("memory_mib"),
            gpus=hardware.get("gpus"),
        ), faults

    def _compare_files(self, name: str, report: Report) -> tuple[tuple[str, ...], list[str]]:
        try:
            files = self._files(name)
        except InputError as error:
            return (), [str(error)]
        found = [(file, report.get(f"file.{i}")) for i, file in enumerate(files)]
        return (
            tuple(file.path for file, digest in found if digest not in (None, file.digest)),
            [f"{file.path} can't be read" for file, digest in found if digest == "unreadable"],
        )

    def _files(self, name: str) -> tuple[File, ...]:
        if not self.hooks.files:
            return ()
        return orders.render_files(self.hooks.files, self._variables(name), self.language)

    def _variables(self, name: str) -> dict[str, object]:
        node = self.context.fleet[name]
        return orders.variables(self.group.name, node, self._measured.get(name, {}))

    def _lacks_hardware(self, name: str) -> bool:
        node = self.context.fleet[name]
        return self.on_node and None in (node.cpus, node.memory_mib, node.gpus)
