"""Steps on real nodes. Each batch runs in the background, so that no other node waits for it."""

import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from reconciler.model.errors import describe
from reconciler.model.steps import SiteStep, StagedStep
from reconciler.remote.commands import Remote
from reconciler.remote.parallel import for_each
from reconciler.steps.commands import NodeCommands
from reconciler.steps.interface import Batch, Ended
from reconciler.steps.site import StepSite, lacks_tool, reboots_us

GATHER_S = 30
"""How long a node that has passed waits for the rest of its batch, to share their next step."""

_AT_ONCE = 512
_CLOSING_S = 5


@dataclass(slots=True)
class _Running:
    nodes: set[str]
    """Those that have yet to be given to the engine."""
    ended: dict[str, Ended] = field(default_factory=dict)
    first_passed: float | None = None
    thread: threading.Thread | None = None
    """Only of a child process, which must be waited for."""

    def end(self, ended: Ended) -> None:
        if ended.node in self.nodes:
            self.ended.setdefault(ended.node, ended)
            if not ended.error and self.first_passed is None:
                self.first_passed = time.monotonic()

    def ready(self) -> list[Ended]:
        waited = self.first_passed is not None and time.monotonic() - self.first_passed > GATHER_S
        together = waited or len(self.ended) == len(self.nodes)
        return [each for each in list(self.ended.values()) if together or each.error]


class HostSteps:
    def __init__(self, site: StepSite, remote: Remote) -> None:
        self._site = site
        self._remote = remote
        self._commands = NodeCommands(site, remote)
        self._batches: list[_Running] = []
        self._closed = threading.Event()
        self._lacks_tool = cache(lacks_tool)

    @property
    def running(self) -> Collection[str]:
        return set().union(*(batch.nodes for batch in self._batches))

    @property
    def has_news(self) -> bool:
        return any(batch.ready() for batch in self._batches)

    def lacks(self, node: str, step: SiteStep) -> str:
        if step.kind == "power":
            from reconciler.steps.power.switch import method_of

            method = method_of(self._site, self._remote)
            if why := method.power.unaddressed(self._site.fleet[node]):
                return f"it can't be switched on: {why}"
            return method.lacks()
        return self._lacks_tool(step) or reboots_us(step, self._site.inventory.hosts[node])

    def start(self, step: StagedStep, batch: Batch, may_start: Callable[[], bool]) -> None:
        running, closed = _Running(set(batch)), self._closed

        def goes_on() -> bool:
            return may_start() and not closed.is_set()

        def on_node(node: str) -> None:
            take = self._commands.reboot if step.step.kind == "reboot" else self._commands.run
            running.end(take(node, step, batch[node], goes_on))

        def work() -> None:
            try:
                if step.step.path:
                    from reconciler.steps.child import run_tool

                    run_tool(step, batch, self._site, goes_on, running.end)
                elif step.stage == "power":
                    from reconciler.steps.power.switch import Switch

                    Switch(self._site, self._remote, step, goes_on, running.end).run(list(batch))
                else:
                    for_each(batch, on_node, _AT_ONCE)
            except Exception as error:  # Nobody would hear of it in this thread.
                for node in batch:
                    running.end(Ended(node, step, describe(error)))

        thread = threading.Thread(target=work, daemon=True)
        running.thread = thread if step.step.path else None
        self._batches.append(running)
        thread.start()

    def ended(self) -> Sequence[Ended]:
        found = []
        for batch in self._batches:
            for each in batch.ready():
                batch.nodes.remove(each.node)
                found.append(batch.ended.pop(each.node))
            if not batch.ended:
                batch.first_passed = None
        self._batches = [batch for batch in self._batches if batch.nodes]
        return found

    def ask(self, check: SiteStep, batch: Batch) -> Mapping[str, bool | str]:
        return self._commands.ask(check, batch)

    def answering(self, nodes: Sequence[str]) -> Collection[str]:
        from reconciler.steps.power.switch import answering

        return answering(self._site, self._remote, nodes)

    def power_faults(self, nodes: Sequence[str]) -> Mapping[str, str]:
        from reconciler.steps.power.switch import method_of

        return method_of(self._site, self._remote).faults(nodes)

    def close(self) -> None:
        self._closed.set()
        batches, self._batches, self._closed = self._batches, [], threading.Event()
        for batch in batches:
            if batch.thread:
                batch.thread.join(_CLOSING_S)
