"""`reconcile init`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reconciler.cli.connection import connected
from reconciler.cli.options import FILE, Options, host_options, pass_options
from reconciler.drivers.registry import BUILT_IN
from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Host
from reconciler.onboarding import repository
from reconciler.report.new_site import NewSite, render_new_site

if TYPE_CHECKING:
    from reconciler.config.inventory import Inventory
    from reconciler.onboarding.layout import Layout

_EXAMPLES = """\b
Examples:
  reconcile init demo                               a simulated site
  reconcile init --example campus campus            another one
  reconcile init --from-slurm root@head site        from a live cluster
  reconcile init --from-slurm head -i hosts.ini .   with your own inventory
  reconcile init --from-slurm head --from-kubernetes localhost site
  reconcile init -i hosts.ini site                  a site of workers
"""
_SCHEDULERS = [name for name, kind in BUILT_IN.items() if kind.host_key]


def _from_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for name in reversed(_SCHEDULERS):
        about = f"Read its {BUILT_IN[name].noun}s on this host, which may be localhost."
        option = click.option(f"--from-{name}", name, metavar="[USER@]HOST[:PORT]", help=about)
        command = option(command)
    return command


@click.command(epilog=_EXAMPLES)
@click.argument("folder", metavar="[DIR]", type=FILE, default=".")
@_from_options
@click.option(
    "--worker", "workers", metavar="SERVICE", multiple=True, help="A service on the hosts of -i."
)
@click.option(
    "--example", type=click.Choice(repository.EXAMPLES), help="Which simulated site (demo)."
)
@click.option("--become", is_flag=True, help="Use sudo on the --from hosts.")
@click.option(
    "--install-from", metavar="SOURCE", help="A git URL or a wheel of reconcile, for the pipelines."
)
@host_options
@pass_options
def command(
    options: Options,
    /,
    folder: Path,
    workers: Sequence[str],
    example: str | None,
    become: bool,
    install_from: str | None,
    **schedulers: str | None,
) -> None:
    """Write a site repository in DIR: an inventory, a policy and pipelines.

    Hosts are only read, and no file is overwritten. With -i the site keeps using that inventory,
    and with -i alone its hosts are searched for workers. With neither, the site is simulated.
    """
    given = {name: text for name in _SCHEDULERS if (text := schedulers[name]) is not None}
    _check_usage(options, given, workers, become, install_from)
    if given or options.inventories:
        if example:
            raise click.UsageError("--example is simulated, so it takes neither -i nor --from.")
        from reconciler.config.inventory import load_inventory

        own = load_inventory(options.inventories) if options.inventories else None
        layout = _read(options, _hosts(given, own, become), own, workers)
        draft = repository.live_site(layout, own, folder)
        site = _described(
            NewSite(str(folder), *repository.write(draft, folder, install_from)), layout
        )
    else:
        draft = repository.simulated_site(example or "demo")
        site = NewSite(str(folder), *repository.write(draft, folder, install_from))
    ssh = ["--ssh-config", str(options.ssh_config.absolute())] if options.ssh_config else []
    transport = ["--transport", options.transport] if options.transport else []
    click.echo(render_new_site(site, ["reconcile", *ssh, *transport], options.format))


def _check_usage(
    options: Options,
    given: Mapping[str, str],
    workers: Sequence[str],
    become: bool,
    source: str | None,
) -> None:
    if workers and not options.inventories:
        raise click.UsageError("--worker needs -i, for the hosts to look on.")
    if become and options.inventories:
        raise click.UsageError("With -i, set ansible_become in the inventory instead of --become.")
    if become and not given:
        raise click.UsageError(f"--become needs --from-{' or --from-'.join(_SCHEDULERS)}.")
    if source is not None and not (
        source.isprintable() and re.match(r"[^-#].*/|/|.*\.whl$", source)
    ):
        # A bare name would install whatever a stranger has published under it.
        raise click.UsageError("--install-from takes a URL or a path, not a package's name.")


def _hosts(given: Mapping[str, str], own: "Inventory | None", become: bool) -> dict[str, Host]:
    """By driver."""
    hosts: dict[str, Host] = {}
    for kind, text in given.items():
        try:
            host = _listed(text, own) if own else replace(_named(text), become=become)
            if any(other.name == host.name and other != host for other in hosts.values()):
                raise ValueError(f"give {host.name} the same user and port in each option.")
        except ValueError as error:
            raise InputError(Mistake(f"--from-{kind}", None, str(error))) from error
        hosts[kind] = host
    return hosts


def _named(text: str) -> Host:
    parts = re.fullmatch(r"(?:(\w[\w.@-]*)@)?(\w[\w.-]*)(?::([1-9][0-9]{0,4}))?", text)
    if not parts or int(parts[3] or 0) > 65535:
        raise ValueError(f"{text!r} is not [USER@]HOST[:PORT].")
    if text == "localhost":
        return Host(text, "local")
    return Host(parts[2], user=parts[1], port=int(parts[3]) if parts[3] else None)


def _listed(pattern: str, inventory: "Inventory") -> Host:
    names = inventory.select(pattern)
    if not names or inventory.simulated:
        raise ValueError(f'"{pattern}" matches no real host of the inventory.')
    return inventory.hosts[names[0]]


def _usable(inventory: "Inventory") -> dict[str, Host]:
    """An inventory may also list switches, and other things that we can't log in to."""
    hosts, errors = {}, []
    for name in () if inventory.simulated else inventory.hosts:
        try:
            hosts[name] = inventory.hosts[name]
        except InputError as error:
            errors.append(error)
    if not hosts:
        source = str(inventory.sources[0])
        raise errors[0] if errors else InputError(Mistake(source, None, "has no real host."))
    return hosts


def _read(
    options: Options, hosts: Mapping[str, Host], own: "Inventory | None", workers: Sequence[str]
) -> "Layout":
    searched = _usable(own) if own and (workers or not hosts) else {}
    listed = own.fleet(own.hosts) if own else None
    with connected(options, searched | {host.name: host for host in hosts.values()}) as remote:
        from reconciler.onboarding.layout import lay_out
        from reconciler.onboarding.sources import read_schedulers, read_workers

        systems, fleet = read_schedulers(remote, hosts, listed)
        if searched:
            systems += read_workers(remote, searched, fleet, workers)
        return lay_out(systems, fleet)


def _described(site: NewSite, layout: "Layout") -> NewSite:
    found, silent = [system.found for system in layout.systems], dict[str, list[str]]()
    for host, why in sorted(pair for one in found for pair in one.silent.items()):
        silent.setdefault(why, []).append(host)
    return replace(
        site,
        systems=[one.title for one in found if one.groups],
        cluster=next((one.cluster for one in found if one.cluster), None),
        groups={name: sorted(group.owns) for name, group in layout.groups.items()},
        left_alone={name: why for one in found for name, why in one.left_alone.items()},
        outside=sorted(layout.outside),
        held=layout.held,
        silent=silent,
        state_host=layout.state_host,
    )
