"""`reconcile explain`."""

from datetime import datetime
from pathlib import Path

import click

from reconciler.cli.cluster import take_snapshot
from reconciler.cli.options import FILE, TIME, Options, pass_options, site_options
from reconciler.cli.site import load_site
from reconciler.model.errors import FailedError
from reconciler.planner.explain import explain
from reconciler.report.explanation import render


@click.command(
    epilog="Examples: reconcile explain n042; reconcile explain batch --at 2027-01-04T20:00Z"
)
@click.argument("name", metavar="NODE|GROUP|JOB")
@click.option("--snapshot", type=FILE, help="Explain offline, from this snapshot.")
@click.option("--at", type=TIME, help="Explain the plan at another moment.")
@site_options
@pass_options
def command(options: Options, name: str, snapshot: Path | None, at: datetime | None) -> None:
    """Say why a node or group is as it is, or why a job waits. Nothing is changed."""
    site = load_site(options)
    seen = take_snapshot(options, site, snapshot, at)
    plan, explanations = explain(name, site.policy, site.fleet, seen)
    if explanations or options.format == "json":
        click.echo(render(plan, explanations, options.format))
    if plan.problems:
        raise FailedError("\n".join(problem.message for problem in plan.problems))
