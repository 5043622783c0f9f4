"""`reconcile init`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reconciler.cli.connection import connected
from reconciler.cli.options import FILE, Options, host_options, pass_options
from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Host
from reconciler.onboarding import repository
from reconciler.report.new_site import NewSite, render_new_site

if TYPE_CHECKING:
    from reconciler.config.inventory import Inventory
    from reconciler.onboarding.discovery import Discovery

_EXAMPLES = """\b
Examples:
  reconcile init demo                               a simulated site
  reconcile init --from-slurm root@head site        from a live cluster
  reconcile init --from-slurm head -i hosts.ini .   with your own inventory
"""


@click.command(epilog=_EXAMPLES)
@click.argument("folder", metavar="[DIR]", type=FILE, default=".")
@click.option("--from-slurm", metavar="[USER@]HOST[:PORT]", help="A controller, or localhost.")
@click.option("--become", is_flag=True, help="Use sudo on the controller.")
@click.option(
    "--install-from", metavar="SOURCE", help="A git URL or a wheel of reconcile, for the pipelines."
)
@host_options
@pass_options
def command(
    options: Options, folder: Path, from_slurm: str | None, become: bool, install_from: str | None
) -> None:
    """Write a site repository in DIR: an inventory, a policy and pipelines.

    The cluster is only read, and no file is overwritten. With -i the site keeps using that
    inventory. With no cluster the site is a simulated one.
    """
    _check_usage(options, from_slurm, become, install_from)
    if from_slurm is None:
        site = NewSite(
            str(folder), *repository.write(repository.simulated_site(), folder, install_from)
        )
    else:
        from reconciler.config.inventory import load_inventory

        own = load_inventory(options.inventories) if options.inventories else None
        host = _listed(from_slurm, own) if own else replace(_named(from_slurm), become=become)
        found = _discover(options, host, own)
        site = NewSite(
            str(folder),
            *repository.write(repository.live_site(found, own, folder), folder, install_from),
            cluster=found.cluster,
            groups={group: sorted(members) for group, members in found.members.items()},
            left_alone=found.left_alone,
            outside=sorted(found.outside),
        )
    ssh = ["--ssh-config", str(options.ssh_config.absolute())] if options.ssh_config else []
    transport = ["--transport", options.transport] if options.transport else []
    click.echo(render_new_site(site, ["reconcile", *ssh, *transport], options.format))


def _check_usage(options: Options, host: str | None, become: bool, source: str | None) -> None:
    if host is None and (options.inventories or become):
        raise click.UsageError("-i and --become need --from-slurm.")
    if become and options.inventories:
        raise click.UsageError("With -i, set ansible_become in the inventory instead of --become.")
    if source is not None and not (
        source.isprintable() and re.match(r"[^-#].*/|/|.*\.whl$", source)
    ):
        # A bare name would install whatever a stranger has published under it.
        raise click.UsageError("--install-from takes a URL or a path, not a package's name.")


def _named(text: str) -> Host:
    parts = re.fullmatch(r"(?:(\w[\w.@-]*)@)?(\w[\w.-]*)(?::([1-9][0-9]{0,4}))?", text)
    if not parts or int(parts[3] or 0) > 65535:
        raise InputError(Mistake("--from-slurm", None, f"{text!r} is not [USER@]HOST[:PORT]."))
    if text == "localhost":
        return Host(text, "local")
    return Host(parts[2], user=parts[1], port=int(parts[3]) if parts[3] else None)


def _listed(pattern: str, inventory: "Inventory") -> Host:
    try:
        names = inventory.select(pattern)
        if not names or inventory.simulated:
            raise ValueError(f'"{pattern}" matches no real host of the inventory.')
    except ValueError as error:
        raise InputError(Mistake("--from-slurm", None, str(error))) from error
    return inventory.hosts[names[0]]


def _discover(options: Options, host: Host, own: "Inventory | None") -> "Discovery":
    with connected(options, {host.name: host}) as remote:
        from reconciler.onboarding.discovery import discover

        return discover(remote, host, own)
