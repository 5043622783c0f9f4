"""`on_join`, `on_leave`, `health` and `maintenance`."""

import re
from collections.abc import Iterator
from fractions import Fraction

from reconciler.model.policy import Amount, Maintenance
from reconciler.model.steps import Kind, SiteStep
from reconciler.schema import shapes as a
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope
from reconciler.schema.templates import command
from reconciler.schema.values import parse_amount, parse_long_timeout

_TIMEOUTS_S: dict[Kind, float] = {"ansible": 1800, "pyinfra": 1800, "command": 600, "reboot": 900}
_CHECK_TIMEOUT_S = 60
_AT_ONCE = Amount("percent", Fraction(5))

_STEP = a.keys(
    "`reboot`, or one of ansible, pyinfra, command and reboot with an optional timeout.",
    {
        "ansible": a.line("A playbook, relative to the policy's file."),
        "pyinfra": a.line("A deploy, relative to the policy's file."),
        "command": a.text("A command to run on the node."),
        "reboot": a.typed("boolean", "Reboot the node, and wait for a new boot id."),
        "timeout": a.duration("How long the step may take."),
    },
    types="string object",
)
GROUP_KEYS = {
    "on_join": a.typed("array", "Steps for a node that is about to join.", items=_STEP),
    "on_leave": a.typed("array", "Steps for a node that has left.", items=_STEP),
    "health": a.text("A command that must pass before a node joins."),
}
MAINTENANCE = a.keys(
    "Steps that each node is taken out of service for, a few at a time.",
    {
        "name": a.line("What each node's completion is remembered under."),
        "nodes": a.texts("An Ansible pattern. By default, the whole fleet."),
        "steps": a.typed("array", "What to run on each node.", items=_STEP, minItems=1),
        "done_when": a.text("A command that passes on a node that needs no more."),
        "at_once": a.amount("How many of its nodes may be out of service.", rest=False),
    },
    "name",
    "steps",
)


def read_steps(entry: Entry, scope: Scope) -> tuple[SiteStep, ...]:
    return tuple(step for item in entry.items if (step := _step(item, scope)))


def read_check(entry: Entry) -> SiteStep | None:
    return _command(entry, _CHECK_TIMEOUT_S)


def read_maintenance(section: Entry, scope: Scope) -> Iterator[Maintenance]:
    names: set[str] = set()
    for entry in section.items:
        name, at_once = entry["name"].get(""), entry["at_once"].read(parse_amount, _AT_ONCE)
        if name and name in names:
            entry["name"].fail(f'an earlier maintenance is called "{name}" too.')
        if not at_once.value:
            entry["at_once"].fail("must be above zero. To pause maintenance, take it out.")
        names.add(name)
        steps, done_when = read_steps(entry["steps"], scope), read_check(entry["done_when"])
        yield Maintenance(name, scope.nodes(entry["nodes"]), steps, done_when, at_once)


def _step(entry: Entry, scope: Scope) -> SiteStep | None:
    if entry.value == "reboot":
        return SiteStep("reboot", _TIMEOUTS_S["reboot"])
    if entry.has_faulty_field:
        return None
    kinds = [kind for kind in _TIMEOUTS_S if kind in entry.fields]
    if len(kinds) != 1 or entry["reboot"].get() is False:
        entry.fail(
            "a step is reboot, or exactly one of {ansible: FILE}, {pyinfra: FILE}, "
            "{command: TEXT} and {reboot: true}."
        )
        return None
    [kind] = kinds
    timeout_s = entry["timeout"].read(parse_long_timeout, _TIMEOUTS_S[kind])
    if kind == "reboot":
        return SiteStep(kind, timeout_s)
    if kind == "command":
        return _command(entry[kind], timeout_s)
    return _with_files(kind, entry[kind], timeout_s, scope)


def _command(entry: Entry, timeout_s: float) -> SiteStep | None:
    if not (template := command(entry)):
        return None
    words = frozenset(re.findall(r"\w+", template.text))
    return SiteStep("command", timeout_s, template.text, template, words=words)


def _with_files(kind: Kind, entry: Entry, timeout_s: float, scope: Scope) -> SiteStep | None:
    from reconciler.config.policy.step_files import read_files

    path = scope.path(entry)
    if kind == "pyinfra" and path.suffix != ".py":
        entry.fail(f"a deploy's name ends in .py, and {path.name} doesn't.")
        return None
    try:
        digest, words = read_files(path)
    except OSError as error:
        entry.fail(
            f"{error.filename}: {error.strerror}. A step's path is relative to the policy's file."
        )
        return None
    scope.templates[f"{kind} {entry.value}"] = digest
    return SiteStep(kind, timeout_s, entry.value, path=path.resolve(), words=words)
