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
    cluster: str | None = None
    """None is simulated."""
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    left_alone: Mapping[str, str] = field(default_factory=dict)
    outside: Sequence[str] = ()


def render_new_site(site: NewSite, command: Sequence[str], format: str) -> str:
    """`command` is `reconcile`, with the options that the next steps need."""
    if format == "json":
        return json_result(**asdict(site), simulated=not site.cluster)
    steps = ["doctor", "--dry-run"] if site.cluster else ["--dry-run", "--yes"]
    lines = [] if site.folder == "." else [shlex.join(["cd", site.folder])]
    lines += [shlex.join([*command, step]) for step in steps]
    facts = (f"- {markdown(f)}" if format == "markdown" else printable(f) for f in _facts(site))
    return "\n".join([*facts, "", "Next:", "", *(f"    {printable(line)}" for line in lines)])


def _facts(site: NewSite) -> Iterator[str]:
    yield f"Read the Slurm cluster {site.cluster}." if site.cluster else SIMULATED
    for group, nodes in site.groups.items():
        yield f"Group {group} has {counted(len(nodes), 'node')}: {folded(nodes, _NODES_WIDTH)}"
    for partition, why in site.left_alone.items():
        yield f"Partition {partition} is left alone: {why}."
    if site.outside:
        yield f"Outside the fleet: {folded(site.outside, _NODES_WIDTH)}"
    for path in site.written:
        yield f"Wrote {path}"
    for path in site.kept:
        yield f"Kept your own {path}"
