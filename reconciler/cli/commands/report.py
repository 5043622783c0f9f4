"""`reconcile report`."""

from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import click

from reconciler.cli.cluster import connect
from reconciler.cli.hosts import warn
from reconciler.cli.options import (
    PAST,
    Options,
    html_option,
    inventory_option,
    output_options,
    pass_options,
    policy_option,
    ssh_options,
)
from reconciler.cli.site import load_site
from reconciler.report.usage import render_usage

_EXAMPLES = """\b
Examples:
  reconcile report --since 7d
  reconcile report --since 2027-01-01 --until 2027-02-01 --format csv
"""
_formats = partial(output_options, further=("csv",))


@click.command(epilog=_EXAMPLES)
@click.option("--since", type=PAST, default="30d", help="A time, or how long ago (30d).")
@click.option("--until", type=PAST, help="A time, or how long ago (now).")
@html_option
@policy_option
@inventory_option
@ssh_options
@_formats
@pass_options
def command(
    options: Options,
    since: datetime | timedelta,
    until: datetime | timedelta | None,
    html: Path | None,
) -> None:
    """Sum up node-hours and GPU-hours by group, and who lent what to whom."""
    with connect(options, load_site(options)) as connection:
        usage = connection.report(since, until)
    warn(usage.damaged)
    if html:
        from reconciler.report.pages import usage_page

        html.write_text(usage_page(usage), encoding="utf-8")
    click.echo(render_usage(usage, options.format))
