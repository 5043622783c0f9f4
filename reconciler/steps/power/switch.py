"""The three steps of `power` on real nodes: check, off and on. Each is safe to repeat.

A node shuts itself down, in the command that finds nobody logged in. So no login slips in between,
and a wrong `reconcile_bmc` can't stop another machine. Its BMC confirms that, and switches it on.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from reconciler.model.steps import StagedStep
from reconciler.planner.words import duration
from reconciler.remote.commands import Remote, Result, gist
from reconciler.steps.commands import ASKING_S, PAUSES_S, is_cut_off, read_boot
from reconciler.steps.interface import Ended
from reconciler.steps.power.methods import METHODS, HostError, Method
from reconciler.steps.site import StepSite

_TRIES = 3
"""A BMC that fails this many requests in a row doesn't answer."""
_RESEND_S = 30
_SILENCE_S = 20
"""With no BMC to ask, a node is off once it has not answered for this long."""
_IN_USE = 3
"""The exit code of a shell's `unused`."""


def method_of(site: StepSite, remote: Remote, goes_on: Callable[[], bool] = lambda: True) -> Method:
    power = site.policy.power
    assert power
    return METHODS[power.method](power, site.power_host, site.fleet, remote, goes_on)


def answering(site: StepSite, remote: Remote, nodes: Sequence[str]) -> list[str]:
    """Those that are off get a knock, and are not waited for."""
    often_off = remote.presence.hosts
    remote.presence.hosts = {*often_off, *nodes}
    try:
        results = remote.run([read_boot(site, node) for node in nodes])
    finally:
        remote.presence.hosts = often_off
    return [result.command.host for result in results if result.ok]


class Switch:
    """One step, for one batch."""

    def __init__(
        self,
        site: StepSite,
        remote: Remote,
        step: StagedStep,
        goes_on: Callable[[], bool],
        end: Callable[[Ended], None],
    ) -> None:
        self._site, self._remote, self._step = site, remote, step
        self._goes_on, self._on_end = goes_on, end
        self._method = method_of(site, remote, goes_on)
        self._power = self._method.power
        self._left: dict[str, str] = {}
        """Each node that is not done, with what it would be quarantined for at the timeout."""
        self._failures = Counter[str]()

    def run(self, nodes: Sequence[str]) -> None:
        self._left = dict.fromkeys(nodes, "its BMC gave no answer")
        try:
            {"check": self._check, "off": self._off, "on": self._on}[self._step.step.text]()
        except HostError as error:
            for node in self._left:
                self._on_end(Ended(node, self._step, str(error), fate="retried"))

    def _check(self) -> None:
        """What passes this was on and answering, so only we can have switched it off."""
        for result in self._remote.run([read_boot(self._site, n) for n in self._left]):
            if not result.ok:
                self._decline(result.command.host, f"it can't be read: {result.complaint}")
            elif result.text.strip() == _own_boot():
                self._decline(result.command.host, "reconcile runs on it")
        for node, result in self._if_unused(shut_down=False):
            if not result.ok:
                self._decline(node, _why_in_use(result))
        for _ in self._rounds():
            found = self._read() if self._method.reads_power else dict.fromkeys(self._left, True)
            for node, is_on in found.items():
                self._end(node, "" if is_on else "it answers, but its BMC says that it is off")

    def _off(self) -> None:
        """After a kill it may be off already, or on its way."""
        told, silence_s = set[str](), min(_SILENCE_S, self._power.timeout_s / 2)
        heard = dict.fromkeys(self._left, time.monotonic())
        for _ in self._rounds():
            if self._method.reads_power:
                states = self._read()
            else:
                up = self._booted(list(self._left))
                heard |= dict.fromkeys(up, now := time.monotonic())
                states = {node: now - heard[node] < silence_s for node in self._left}
            for node, is_on in states.items():
                self._left[node] = "it is still on"
                if not is_on:
                    self._end(node)
            told |= self._shut_down([n for n in states if n in self._left and n not in told])

    def _shut_down(self, nodes: Sequence[str]) -> set[str]:
        """Gives those that have been told to."""
        told, method = set(), self._method
        for node, result in self._if_unused(nodes, shut_down=not self._power.off):
            if result.code == _IN_USE:
                self._decline(node, _why_in_use(result))
            elif result.ok or (is_cut_off(result) and not self._power.off):
                told.add(node)
                method.sent[node] = Result(result.command, 0)
            elif result.fault:
                self._left[node] = f"it is still on, and can't be reached: {result.complaint}"
            else:
                self._end(node, result.complaint)
        if self._power.off:
            scripts = {node: method.own_script(node, self._power.off) for node in sorted(told)}
            for node, error in method.send(scripts, self._step.label).items():
                self._end(node, error)
        return told

    def _on(self) -> None:
        method, sent, refused = self._method, dict[str, float](), Counter[str]()
        for _ in self._rounds():
            states = self._read() if method.reads_power else dict.fromkeys(self._left, False)
            for node, is_on in states.items():
                if not is_on and method.reads_power:
                    self._left[node] = "its BMC says that it is still off"
            now = time.monotonic()
            due = [n for n in states if not states[n] and sent.get(n, 0) <= now]
            errors = method.send({node: method.on_script(node) for node in due}, self._step.label)
            sent |= {node: now + _RESEND_S for node in due if node not in errors}
            refused.update(errors.keys())
            for node in errors:
                if refused[node] >= _TRIES:
                    self._end(node, f"it can't be switched on: {errors[node]}")
            powered = (n for n in states if states[n] or not method.reads_power)
            for node in self._booted([node for node in powered if node in self._left]):
                self._end(node)

    def _booted(self, nodes: Sequence[str]) -> list[str]:
        results = self._remote.run([read_boot(self._site, node) for node in nodes])
        for each in results:
            self._left[each.command.host] = f"it did not come back: {each.complaint}"
        return [each.command.host for each in results if each.ok]

    def _if_unused(
        self, nodes: Sequence[str] | None = None, *, shut_down: bool
    ) -> Iterator[tuple[str, Result]]:
        commands = []
        for node in self._left if nodes is None else nodes:
            shell = self._site.shell_of(node)
            script = f"{shell.unused}\n{shell.shut_down}" if shut_down else shell.unused
            command = shell.command(node, script, {}, ASKING_S, alone=False)
            typed = (shell.shut_down,) if shut_down else ()
            commands.append(replace(command, writes=shut_down, label=self._step.label, typed=typed))
        return ((each.command.host, each) for each in self._remote.run(commands, self._goes_on))

    def _read(self) -> dict[str, bool]:
        states = {}
        for node, answer in self._method.read(list(self._left)).items():
            if isinstance(answer, bool):
                states[node], self._failures[node] = answer, 0
                continue
            self._failures[node] += 1
            self._left[node] = f"its power can't be read: {answer}"
            if self._failures[node] >= _TRIES:
                self._end(node, self._left[node])
        return states

    def _rounds(self) -> Iterator[None]:
        deadline, (pause, longest) = time.monotonic() + self._power.timeout_s, PAUSES_S
        while self._left:
            if not self._goes_on():
                raise HostError("the run has lost its lock")
            yield
            for node, why in list(self._left.items()) if time.monotonic() > deadline else ():
                self._end(node, f"{why} (waited {duration(self._power.timeout_s)})")
            time.sleep(pause if self._left else 0)
            pause = min(pause * 1.5, longest)

    def _end(self, node: str, error: str = "") -> None:
        del self._left[node]
        self._on_end(Ended(node, self._step, error, self._method.sent.get(node)))

    def _decline(self, node: str, why: str) -> None:
        del self._left[node]
        self._on_end(Ended(node, self._step, why, fate="declined"))


def _why_in_use(result: Result) -> str:
    return gist(result.text) if result.code == _IN_USE else f"it can't be read: {result.complaint}"


def _own_boot() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""
