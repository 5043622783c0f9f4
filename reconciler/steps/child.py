"""A playbook or a deploy, run by its own program in a child process.

A plugin of ours in the child (see tools/) appends a line of JSON to a file whenever a host has
`began` or `ended` a task, has `failed`, or is `done` with all of them.
"""

import os
import re
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from reconciler.model.steps import StagedStep
from reconciler.planner.words import duration
from reconciler.remote.commands import Command, Result
from reconciler.remote.openssh import OpenSsh
from reconciler.remote.process import spawn
from reconciler.steps import invocations
from reconciler.steps.interface import Batch, Ended
from reconciler.steps.secrets import may_print_secrets
from reconciler.steps.site import StepSite

_POLL_S = 0.1
_STARTING_S = 120
_TAIL = 300
# It ends with its input, and so with us, however we end. Otherwise the tool might still be at work
# on a node that the next run has put in service. The folder holds the inventory's variables.
_SUPERVISOR = """\
exec 3<&0
"$@" </dev/null 3<&- &
tool=$!
{ trap '' TERM; cat <&3; kill -TERM 0; sleep 2; rm -rf "$RECONCILE_STEP"; kill -KILL 0; } &
wait "$tool"
"""


class _Event(msgspec.Struct):
    host: str
    event: str
    where: str = ""
    """The task's place in its file, which holds no secret."""
    said: str = ""
    code: int = 0
    """Of the task's program, where it has one."""


def run_tool(
    step: StagedStep,
    batch: Batch,
    site: StepSite,
    goes_on: Callable[[], bool],
    end: Callable[[Ended], None],
) -> None:
    """Nodes that another's failure or hanging has kept from their end are run again without it."""
    while batch and goes_on():
        code, events, output = _run(step, batch, site, goes_on)
        if not goes_on():
            return
        done = {node for node in batch if node in events and events[node].event == "done"}
        faulty = ("failed", "began") if code is None else ("failed",)
        blamed = {node for node in batch if node in events and events[node].event in faulty}
        blamed = blamed or batch.keys() - done
        ended = [
            _verdict(node, step, site, code, events.get(node), output)
            for node in batch
            if node in done or node in blamed
        ]
        site.show([each.result for each in ended if each.result and each.error])
        for each in ended:
            end(each)
        batch = {node: batch[node] for node in batch if node not in done and node not in blamed}


def _run(
    step: StagedStep, batch: Batch, site: StepSite, goes_on: Callable[[], bool]
) -> tuple[int | None, Mapping[str, _Event], str]:
    """The exit code, or None after a timeout, with each host's last event and all the output."""
    with closing(OpenSsh(site.ssh_config)) as ssh:
        config = ssh.config()
        folder = config.parent
        events, log = folder / "events", folder / "output"
        events.touch()
        prepare = invocations.ansible if step.step.kind == "ansible" else invocations.pyinfra
        arguments = prepare(step.step, batch, site, config)
        code = _supervise(arguments, log, events, step.step.timeout_s, goes_on)
        # The last line may be half written.
        lines = events.read_bytes().rpartition(b"\n")[0]
        last = {each.host: each for each in msgspec.json.Decoder(_Event).decode_lines(lines)}
        return code, last, log.read_text(errors="replace")


def _supervise(
    arguments: Sequence[str], log: Path, events: Path, limit_s: float, goes_on: Callable[[], bool]
) -> int | None:
    settings = {"RECONCILE_STEP": str(log.parent), "ANSIBLE_NOCOLOR": "1", "NO_COLOR": "1"}
    theirs, ours = os.pipe()
    try:
        with log.open("wb") as output:
            files = (theirs, output.fileno(), output.fileno())
            child = spawn(["sh", "-c", _SUPERVISOR, "sh", *arguments], files, os.environ | settings)
        # The time that the tool takes to start and to log in is not the nodes' fault.
        deadline, has_begun = time.monotonic() + limit_s + _STARTING_S, False
        while time.monotonic() < deadline and goes_on():
            if not has_begun and (has_begun := events.stat().st_size > 0):
                deadline = time.monotonic() + limit_s
            with suppress(subprocess.TimeoutExpired):
                return child.wait(_POLL_S)
        return None
    finally:
        os.close(theirs)
        os.close(ours)


def _verdict(
    node: str, step: StagedStep, site: StepSite, code: int | None, last: _Event | None, output: str
) -> Ended:
    private = may_print_secrets(step.step, site.fleet[node], site.policy)
    command = Command(node, step.step.text, writes=True, label=step.label, private=private)
    if last and last.event == "done":
        return Ended(node, step, "", Result(command, 0))
    said, status = (last.said, last.code) if last else ("", 0)
    result = Result(command, status or code or 1, (said or _about(node, output)).encode())
    if code is None and not (last and last.event == "failed"):
        cause = f"it did not end within {duration(step.step.timeout_s)}"
        result = replace(result, code=None, fault="timeout", cause=cause)
    elif code == 0 and not last and step.step.kind == "ansible":
        return Ended(node, step, "no task of the playbook ran on it: check its `hosts`")
    where = f"at {last.where}: " if last and last.where else ""
    return Ended(node, step, where + result.complaint, result)


def _about(node: str, output: str) -> str:
    """The end of the lines that name the node, or else of them all."""
    own = re.findall(rf"\[{re.escape(node)}\] +(?!Connected|Ready:|Success|No changes)(.*)", output)
    return "\n".join(own or [output]).strip()[-_TAIL:]
