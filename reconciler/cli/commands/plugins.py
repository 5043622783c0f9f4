"""`reconcile plugins`."""

import sys

import click

from reconciler.cli.options import Options, pass_options, site_options
from reconciler.config.inventory import load_inventory
from reconciler.config.policy import load_policy
from reconciler.config.settings import inventory_paths, policy_path
from reconciler.model.errors import InputError
from reconciler.model.policy import Policy
from reconciler.plugins.catalog import catalog
from reconciler.report.plugins import render


@click.command(epilog="Example: reconcile plugins -i inventories/staging -p policies/staging.yaml")
@site_options
@pass_options
def command(options: Options) -> None:
    """List algorithms and drivers with their options: built in, installed, and the policy's."""
    found = catalog(_policy(options))
    click.echo(render(found, options.format))
    if any("error" in plugin for plugins in found.values() for plugin in plugins):
        sys.exit(1)


def _policy(options: Options) -> Policy | None:
    """Its plugins' options are not checked: this list is what helps to mend them."""
    try:
        path = policy_path(options.policy)
    except InputError as error:
        # With a file's name, the mistake is in reconcile.toml. Without, no policy is named.
        if error.mistakes[0].source != "reconcile":
            raise
        return None
    inventory = load_inventory(inventory_paths(options.inventories))
    return load_policy(path, inventory)[0]
