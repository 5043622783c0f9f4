"""`reconcile snapshot`."""

import click

from reconciler.cli.cluster import take_snapshot
from reconciler.cli.options import Options, pass_options, site_options
from reconciler.cli.site import load_site
from reconciler.documents.snapshot import dump_snapshot
from reconciler.model.errors import FailedError


@click.command(epilog="Example: reconcile snapshot > now.json; reconcile --snapshot now.json")
@site_options
@pass_options
def command(options: Options) -> None:
    """Print the cluster's state as JSON, to plan from offline."""
    snapshot = take_snapshot(options, load_site(options))
    click.echo(dump_snapshot(snapshot).rstrip())
    if snapshot.problems:
        raise FailedError("\n".join(problem.message for problem in snapshot.problems))
