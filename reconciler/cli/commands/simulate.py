"""`reconcile simulate`."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, tzinfo
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reconciler.cli.options import DURATION, FILE, Options, host_options, pass_options, writable
from reconciler.cli.site import load_site
from reconciler.cli.terminal import Bar
from reconciler.config.settings import policy_path
from reconciler.model.backtest import FIXED, MERGED
from reconciler.model.fleet import Fleet
from reconciler.model.policy import Policy

if TYPE_CHECKING:
    from reconciler.simulation.workload import GroupBy

_EXAMPLES = """\b
Examples:
  reconcile simulate --trace sample
  sacct -aXPD -S now-30days -o JobID,User,Partition,Submit,Start,End,Timelimit,AllocTRES > jobs.txt
  reconcile simulate -p main.yaml -p proposed.yaml --trace jobs.txt --html report.html
"""


def _pairs(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> Any:
    if wrong := [text for text in given if "=" not in text]:
        raise click.BadParameter(f'"{wrong[0]}" is not NAME=GROUP.')
    return dict(text.rsplit("=", 1) for text in given)


def _zone(context: click.Context, parameter: click.Parameter, name: str | None) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter(
            f'"{name}" is no time zone. Write it like Europe/Berlin.'
        ) from None


@click.command(epilog=_EXAMPLES)
@click.option("-p", "--policy", "policies", type=FILE, multiple=True, help="Repeat it to compare.")
@click.option("--trace", type=FILE, required=True, help="SWF, sacct --parsable2, or `sample`.")
@click.option(
    "--group-by",
    type=click.Choice(["partition", "queue", "user"], case_sensitive=False),
    default="partition",
    show_default=True,
    help="What decides a job's group. Users are dealt over the groups.",
)
@click.option(
    "--map",
    "mapping",
    multiple=True,
    callback=_pairs,
    metavar="NAME=GROUP",
    help="The group of one partition, queue or user.",
)
@click.option("--load", type=float, default=1.0, help="2 makes jobs arrive twice as fast.")
@click.option("--widest", type=click.IntRange(1), metavar="NODES", help="Leave out wider jobs.")
@click.option("--interval", type=DURATION, default="60s", show_default=True, help="Between cycles.")
@click.option("--move-time", type=DURATION, default="120s", show_default=True, help="For a move.")
@click.option("--seed", type=int, help="In place of each policy's placement seed.")
@click.option("--timezone", callback=_zone, metavar="ZONE", help="Of sacct's times. Default: UTC.")
@click.option("--snapshot", type=FILE, help="Take hardware that the inventory lacks from here.")
@click.option("--html", type=FILE, callback=writable, help="Also write a report with charts here.")
@host_options
@pass_options
def command(
    options: Options,
    policies: Sequence[Path],
    trace: Path,
    group_by: "GroupBy",
    mapping: dict[str, str],
    load: float,
    widest: int | None,
    interval: float,
    move_time: float,
    seed: int | None,
    timezone: tzinfo,
    snapshot: Path | None,
    html: Path | None,
) -> None:
    """Replay a job trace through policies, beside a fixed split and one merged queue.

    No host is contacted.
    """
    from reconciler.report.simulation import render
    from reconciler.simulation.backtest import Timing, backtest
    from reconciler.simulation.traces import load_trace
    from reconciler.simulation.workload import Selection

    _check_usage(load, interval)
    paths = [*filter(None, [options.policy]), *policies] or [policy_path(None)]
    candidates = {
        name: _candidate(replace(options, policy=path), snapshot, seed)
        for name, path in zip(_names(paths), paths, strict=True)
    }
    with closing(Bar(True)) as bar:
        bar("reading the trace", 0, 0)
        jobs = load_trace(_or_sample(trace), timezone)
        selection = Selection(group_by, mapping, load, widest)
        outcome = backtest(jobs, candidates, selection, Timing(interval, move_time), bar)
    click.echo(render(outcome, options.format))
    if html:
        from reconciler.report.simulation.page import render_page

        html.write_text(render_page(outcome), encoding="utf-8", errors="replace")


def _check_usage(load: float, interval: float) -> None:
    if not 0.001 <= load <= 1000:
        raise click.UsageError("--load must be between 0.001 and 1000.")
    if interval < 1:
        raise click.UsageError("--interval must be at least 1s.")


def _names(paths: Sequence[Path]) -> list[str]:
    """Each file's stem, or its whole path where that would be ambiguous."""
    stems = [FIXED, MERGED, *(path.stem for path in paths)]
    names = [path.stem if stems.count(path.stem) == 1 else str(path) for path in paths]
    if len({FIXED, MERGED, *names}) < len(stems):
        raise click.UsageError(f"Give each policy once, and call none {FIXED} or {MERGED}.")
    return names


def _candidate(options: Options, snapshot: Path | None, seed: int | None) -> tuple[Policy, Fleet]:
    site = load_site(options)
    policy, fleet = site.policy, dict(site.fleet)
    if seed is not None:
        policy = replace(policy, placement=replace(policy.placement, seed=seed))
    if snapshot:
        from reconciler.documents.snapshot import load_snapshot

        for seen in load_snapshot(snapshot).nodes:
            if seen.name in fleet:
                fleet[seen.name] = fleet[seen.name].with_hardware(seen)
    return policy, fleet


def _or_sample(trace: Path) -> Path:
    if trace == Path("sample") and not trace.is_file():
        return Path(str(files("reconciler") / "simulation/demo/sample.swf"))
    return trace
