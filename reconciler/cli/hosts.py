"""Finding and loading the inventory."""

from collections.abc import Iterable
from functools import cache
from itertools import islice

import click

from reconciler.cli.options import Options
from reconciler.config.inventory import Inventory, load_inventory
from reconciler.config.settings import inventory_paths

_MOST_WARNINGS = 20


def read_inventory(options: Options) -> Inventory:
    inventory = load_inventory(inventory_paths(options.inventories))
    warn(inventory.warnings())
    return inventory


def warn(messages: Iterable[str]) -> None:
    """Each once, however often a loop reloads its files."""
    for message in islice(messages, _MOST_WARNINGS):
        _warn_once(message)


@cache
def _warn_once(message: str) -> None:
    from reconciler.report.words import printable

    click.echo(f"warning: {printable(message)}", err=True)
