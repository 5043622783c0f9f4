"""`reconcile inventory`."""

import json

import click

from reconciler.cli.hosts import read_inventory
from reconciler.cli.options import Options, pass_options, site_options
from reconciler.model.errors import InputError, Mistake


@click.command(epilog="Example: reconcile inventory 'compute:&gpu:!n07'")
@click.argument("pattern", required=False)
@click.option("--list", "as_ansible", is_flag=True, help="Print `ansible-inventory --list` JSON.")
@site_options
@pass_options
def command(options: Options, pattern: str | None, as_ansible: bool) -> None:
    """Show the inventory as it was understood, or the hosts that PATTERN matches."""
    if as_ansible and pattern is not None:
        raise click.UsageError("--list shows the whole inventory, so it takes no PATTERN.")
    inventory = read_inventory(options)
    if as_ansible or (options.format == "json" and pattern is None):
        from reconciler.config.inventory.listing import dump_listing

        click.echo(dump_listing(inventory.scopes))
        return
    try:
        names = inventory.select("all" if pattern is None else pattern)
    except ValueError as error:
        raise InputError(Mistake("PATTERN", None, str(error))) from error
    if options.format == "json":
        click.echo(json.dumps(names))
        return
    from reconciler.report.inventory import summary

    click.echo(summary(inventory, names, options.format))
