"""`reconcile undo`."""

from typing import Any

import click

from reconciler.cli.cluster import connect
from reconciler.cli.options import Options, apply_options, pass_options, site_options
from reconciler.cli.runs import How, carry_out
from reconciler.cli.site import load_site
from reconciler.model.run import Undo

_EXAMPLES = """\b
Examples:
  reconcile undo --dry-run
  git revert HEAD && reconcile undo --yes --wait 2h
  reconcile undo 20270104-1430
"""


@click.command(epilog=_EXAMPLES)
@click.argument("run", required=False)
@apply_options
@site_options
@pass_options
def command(options: Options, /, run: str | None, **how: Any) -> None:
    """Put the nodes of the last change, or of RUN, back in the groups that they had."""
    with connect(options, load_site(options)) as connection:
        carry_out(options, connection, Undo(None if run == "last" else run), How(**how))
