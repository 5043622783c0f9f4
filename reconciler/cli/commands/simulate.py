"""`reconcile simulate`."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from reconciler.cli.options import FILE, Options, host_options, pass_options, writable
from reconciler.cli.replays import Replaying, replay_options
from reconciler.cli.site import load_site
from reconciler.cli.terminal import Bar
from reconciler.config.settings import policy_path
from reconciler.model.backtest import REFERENCES
from reconciler.model.fleet import Fleet
from reconciler.model.policy import Policy

_EXAMPLES = """\b
Examples:
  reconcile simulate --trace sample
  sacct -aXPD -S now-30days -o JobID,User,Partition,Submit,Start,End,Timelimit,AllocTRES > jobs.txt
  reconcile simulate -p main.yaml -p proposed.yaml --trace jobs.txt --html report.html
"""


@click.command(epilog=_EXAMPLES)
@click.option("-p", "--policy", "policies", type=FILE, multiple=True, help="Repeat it to compare.")
@replay_options
@click.option("--seed", type=int, help="In place of each policy's placement seed.")
@click.option("--html", type=FILE, callback=writable, help="Also write a report with charts here.")
@host_options
@pass_options
def command(
    options: Options, /, policies: Sequence[Path], seed: int | None, html: Path | None, **flags: Any
) -> None:
    """Replay a job trace through policies, beside what you could do without them.

    No host is contacted.
    """
    from reconciler.report.simulation import render
    from reconciler.simulation.backtest import backtest

    asked = Replaying(**flags)
    paths = [*filter(None, [options.policy]), *policies] or [policy_path(None)]
    candidates = {
        name: _candidate(replace(options, policy=path), asked, seed)
        for name, path in zip(_names(paths), paths, strict=True)
    }
    with closing(Bar(True)) as bar:
        bar("reading the trace", 0, 0)
        outcome = backtest(
            asked.trace(), candidates, asked.selection(), asked.timing(), asked.members(), bar
        )
    click.echo(render(outcome, options.format))
    if html:
        from reconciler.report.simulation.page import render_page

        html.write_text(render_page(outcome), encoding="utf-8", errors="replace")


def _names(paths: Sequence[Path]) -> list[str]:
    """Each file's stem, or its whole path where that would be ambiguous."""
    stems = [*REFERENCES, *(path.stem for path in paths)]
    names = [path.stem if stems.count(path.stem) == 1 else str(path) for path in paths]
    if len({*REFERENCES, *names}) < len(stems):
        raise click.UsageError(f"Give each policy once, and call none {', '.join(REFERENCES)}.")
    return names


def _candidate(options: Options, asked: Replaying, seed: int | None) -> tuple[Policy, Fleet]:
    site = load_site(options)
    policy = site.policy
    if seed is not None:
        policy = replace(policy, placement=replace(policy.placement, seed=seed))
    return policy, asked.with_hardware(site.fleet)
