"""`reconcile status`."""

import sys
from pathlib import Path

import click

from reconciler.cli.cluster import connect
from reconciler.cli.options import Options, html_option, pass_options, site_options
from reconciler.cli.runs import screen
from reconciler.cli.site import load_site
from reconciler.report.status import render


@click.command(epilog="Examples: reconcile status; reconcile status --html status.html")
@html_option
@site_options
@pass_options
def command(options: Options, html: Path | None) -> None:
    """Show groups, loans, moves and what is stuck. Nothing is changed."""
    with connect(options, load_site(options)) as connection:
        overview = connection.status()
        if html:
            from reconciler.cli.server import last_day
            from reconciler.report.pages import status_page

            html.write_text(status_page(overview, last_day(connection)), encoding="utf-8")
    click.echo(render(overview, options.format, screen=screen()))
    sys.exit(1 if overview.status == "failed" else 0)
