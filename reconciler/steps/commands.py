"""The steps that we run on a node ourselves: `command`, `health`, `done_when` and `reboot`."""

import time
from collections.abc import Callable
from dataclasses import replace

from reconciler.drivers.node_shell import TIMED_OUT
from reconciler.drivers.services import orders
from reconciler.model.errors import InputError
from reconciler.model.steps import Progress, SiteStep, StagedStep
from reconciler.planner.words import duration
from reconciler.remote.commands import Command, Remote, Result
from reconciler.steps.interface import Batch, Ended, told
from reconciler.steps.secrets import may_print_secrets
from reconciler.steps.site import StepSite

ASKING_S = 30
PAUSES_S = (0.5, 5)
"""Between two looks at a node that reboots: at first, and at most."""
_KILLED = 128


class NodeCommands:
    def __init__(self, site: StepSite, remote: Remote) -> None:
        self._site = site
        self._remote = remote

    def run(
        self, node: str, step: StagedStep, progress: Progress, goes_on: Callable[[], bool]
    ) -> Ended:
        group = progress.source if step.stage == "on_leave" else progress.destination
        try:
            command = self._rendered(node, step.step, progress, group, writes=True)
        except InputError as error:
            return Ended(node, step, str(error))
        [result] = self._remote.run([replace(command, label=step.label)], goes_on)
        return Ended(node, step, _complaint(result, step.step), result)

    def ask(self, check: SiteStep, batch: Batch) -> dict[str, bool | str]:
        answers: dict[str, bool | str] = {}
        commands = []
        for node, progress in batch.items():
            try:
                commands.append(self._rendered(node, check, progress, progress.destination))
            except InputError as error:
                answers[node] = str(error)
        for result in self._remote.run(commands):
            is_answer = result.code in (0, 1)
            answers[result.command.host] = result.ok if is_answer else _complaint(result, check)
        return answers

    def reboot(
        self, node: str, step: StagedStep, progress: Progress, goes_on: Callable[[], bool]
    ) -> Ended:
        """A node that is down already, as after a kill, is first given the time to come up."""
        shell, limit = self._site.shell_of(node), step.step.timeout_s
        boot, why = self._await_boot(node, "", limit, goes_on)
        if not boot:
            return Ended(node, step, f"its boot id can't be read: {why}")
        command = shell.command(node, shell.reboot, {}, ASKING_S, alone=False)
        [result] = self._remote.run(
            [replace(command, writes=True, label=step.label, typed=(shell.reboot,))], goes_on
        )
        if not (result.ok or is_cut_off(result)):
            return Ended(node, step, result.complaint, result)
        boot, why = self._await_boot(node, boot, limit, goes_on)
        error = "" if boot else f"it did not come back within {duration(limit)}: {why}"
        return Ended(node, step, error, Result(result.command, 0))

    def _await_boot(
        self, node: str, old: str, limit_s: float, goes_on: Callable[[], bool]
    ) -> tuple[str, str]:
        """A boot id other than `old`, or else why there is none."""
        command, deadline = read_boot(self._site, node), time.monotonic() + limit_s
        pause, longest = PAUSES_S
        while True:
            [result] = self._remote.run([command], goes_on)
            boot = result.text.strip() if result.ok else ""
            if boot and boot != old:
                return boot, ""
            if time.monotonic() > deadline or result.fault in ("untrusted", "cancelled"):
                return "", "its boot id has not changed" if boot else result.complaint
            time.sleep(pause)
            pause = min(pause * 1.5, longest)

    def _rendered(
        self, node: str, step: SiteStep, progress: Progress, group: str | None, writes: bool = False
    ) -> Command:
        assert step.command
        site, shell = self._site, self._site.shell_of(node)
        values = orders.variables(group or "spare", site.fleet[node], {})
        scripts, secrets = orders.render_hooks({"": step.command}, values, shell.language)
        variables = {name.upper(): value for name, value in told(progress).items()}
        command = shell.command(node, scripts[""], variables, step.timeout_s, alone=writes)
        return replace(
            command,
            writes=writes,
            typed=(scripts[""],),
            secrets=orders.with_requoted(secrets),
            private=may_print_secrets(step, site.fleet[node], site.policy),
        )


def read_boot(site: StepSite, node: str) -> Command:
    shell = site.shell_of(node)
    command = shell.command(node, shell.read_boot, {}, ASKING_S, alone=False)
    return replace(command, label="read the boot id")


def is_cut_off(result: Result) -> bool:
    """A reboot or a shutdown may well end the command that asked for it."""
    return result.fault in ("lost", "timeout") or (result.code or 0) > _KILLED


def _complaint(result: Result, step: SiteStep) -> str:
    if result.code == TIMED_OUT or result.fault == "timeout":
        return f"it did not end within {duration(step.timeout_s)}"
    # All that the step said is on stdout. The rest is its shell's noise.
    return "" if result.ok else replace(result, stderr=result.stdout or result.stderr).complaint
