"""`reconcile allocate`."""

from pathlib import Path

import click

from reconciler.allocator.request import Request, parse_algorithm
from reconciler.cli.address import parse_address
from reconciler.cli.options import FILE, Options, output_options, pass_options
from reconciler.documents.units import parse_load
from reconciler.report.allocation import render


def _parse_target_load(text: str) -> float:
    """A load that an answer gave back may be this high too, but JSON spells it `80.0`."""
    load = parse_load(text)
    if text.strip().isdecimal() and 10 <= load <= 100:
        raise ValueError(
            f"write {load:g}% or {load / 100:g}. For {load:g} times a host's CPU, write {load:.1f}."
        )
    return load


@click.command(epilog="Example: reconcile allocate lab.graph hosts.ini --target-load 0.8")
@click.argument("network_file", type=FILE)
@click.argument("host_file", type=FILE)
@click.option(
    "--target-load",
    type=_parse_target_load,
    default="1",
    metavar="F",
    help="How much of each host's CPU to fill, as 0.8 or 80%; 1 by default. It rises if need be.",
)
@click.option(
    "--algorithm",
    type=parse_algorithm,
    default="best",
    metavar="NAME|NUMBER",
    help="1 first_fit, 2 last_fit, 3 round_next_fit, 4 random or 5 best, the default.",
)
@click.option("--info", default="", help="The cursor of round_next_fit, or the seed of random.")
@click.option("--server", type=parse_address, metavar="HOST:PORT", help="Ask this daemon.")
@output_options
@pass_options
def command(
    options: Options,
    network_file: Path,
    host_file: Path,
    target_load: float,
    algorithm: str,
    info: str,
    server: tuple[str, int] | None,
) -> None:
    """Place the virtual machines of NETWORK_FILE, a Chaco or METIS graph, on hosts.

    HOST_FILE is an Ansible inventory with reconcile_cpus and reconcile_memory.
    """
    request = Request(network_file, host_file, target_load, algorithm, info)
    if server:
        from reconciler.allocator.client import ask

        allocation = ask(*server, request)
    else:
        from reconciler.allocator.allocate import answer
        from reconciler.config.inventory.files import Files

        allocation = answer(request, Files())
    click.echo(render(allocation, target_load, options.format))
