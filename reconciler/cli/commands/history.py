"""`reconcile history`."""

from datetime import datetime, timedelta
from itertools import islice

import click

from reconciler.cli.cluster import open_cluster
from reconciler.cli.hosts import warn
from reconciler.cli.options import PAST, Options, pass_options, site_options
from reconciler.cli.site import load_site
from reconciler.model.errors import FailedError, InputError, Mistake
from reconciler.report.history import render_history

_EXAMPLES = """\b
Examples:
  reconcile history n042
  reconcile history --since 2d
  reconcile history --run last      (with -v, the whole scripts)
  reconcile history --run last --snapshot > then.json; reconcile --snapshot then.json
"""


@click.command(epilog=_EXAMPLES)
@click.argument("node", required=False)
@click.option("--run", metavar="ID", help="One run in full, with its commands. Or `last`.")
@click.option("--snapshot", is_flag=True, help="Print the snapshot that the run planned from.")
@click.option("--last", type=click.IntRange(1), help="How many runs to list (20).")
@click.option("--since", type=PAST, help="List all runs since then, such as 2d or 2027-01-04.")
@site_options
@pass_options
def command(
    options: Options,
    node: str | None,
    run: str | None,
    snapshot: bool,
    last: int | None,
    since: datetime | timedelta | None,
) -> None:
    """Show what earlier runs did, newest first, or only what they did to NODE."""
    with open_cluster(options, load_site(options)) as cluster:
        from reconciler.engine.cluster import require_store
        from reconciler.engine.history import entries, stored_snapshot

        store, one = require_store(cluster), bool(run or snapshot)
        damaged: list[str] = []
        first = None if since is None else cluster.moment(since)
        found = entries(store, "" if run in (None, "last") else str(run), node, damaged, first)
        chosen = list(islice(found, 1 if one else last or (None if first else 20)))
        warn(damaged)
        if damaged and one and not chosen:
            raise FailedError("That run can't be read.")
        if one and not chosen:
            raise InputError(Mistake("--run", None, "the journal has no such run."))
        if snapshot:
            click.echo(stored_snapshot(store, chosen[0].began.run).rstrip())
            return
    click.echo(
        render_history(
            chosen,
            damaged,
            options.format,
            node=node,
            since=first,
            in_full=one,
            scripts=options.verbose,
            simulated=cluster.simulated,
        )
    )
