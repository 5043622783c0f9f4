"""What `reconcile init` wrote, and what to do next."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, field

from reconciler.model.frozen import frozen
from reconciler.model.words import counted
from reconciler.report.json_result import json_result
from reconciler.report.words import SIMULATED, folded, markdown, printable

_NODES_WIDTH = 60


@frozen
class NewSite:
    folder: str
    written: Sequence[str]
    kept: Sequence[str]
    systems: Sequence[str] = ()
    """What was read. None is for a simulated site."""
    cluster: str | None = None
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    left_alone: Mapping[str, str] = field(default_factory=dict)
    outside: Sequence[str] = ()
    held: Mapping[str, Sequence[str]] = field(default_factory=dict)
    silent: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Both by reason."""
    state_host: str | None = None


def render_new_site(site: NewSite, command: Sequence[str], format: str) -> str:
    """`command` is `reconcile`, with the options that the next steps need."""
    if format == "json":
        return json_result(**asdict(site), simulated=not site.systems)
    steps = ["doctor", "--dry-run"] if site.systems else ["--dry-run", "--yes"]
    lines = [] if site.folder == "." else [shlex.join(["cd", site.folder])]
    lines += [shlex.join([*command, step]) for step in steps]
    facts = (f"- {markdown(f)}" if format == "markdown" else printable(f) for f in _facts(site))
    return "\n".join([*facts, "", "Next:", "", *(f"    {printable(line)}" for line in lines)])


def _facts(site: NewSite) -> Iterator[str]:
    yield f"Read {' and '.join(site.systems)}." if site.systems else SIMULATED
    for group, nodes in site.groups.items():
        which = f": {folded(nodes, _NODES_WIDTH)}" if nodes else "."
        yield f"Group {group} owns {counted(len(nodes), 'node')}{which}"
    for name, why in site.left_alone.items():
        yield f"Left alone: {name}, as {why}."
    for why, nodes in site.held.items():
        yield f"Held in the inventory: {folded(nodes, _NODES_WIDTH)}. {why}."
    for why, nodes in site.silent.items():
        yield f"No answer from {folded(nodes, _NODES_WIDTH)}: {why}"
    if site.outside:
        yield f"Outside the fleet: {folded(site.outside, _NODES_WIDTH)}"
    if site.state_host:
        yield f"The state is to be kept on {site.state_host}."
    for path in site.written:
        yield f"Wrote {path}"
    for path in site.kept:
        yield f"Kept your own {path}"
