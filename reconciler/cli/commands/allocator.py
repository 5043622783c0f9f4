"""`reconcile allocator`."""

from pathlib import Path

import click

from reconciler.cli.address import parse_address
from reconciler.cli.options import DURATION


@click.command(epilog="Example: reconcile allocator --root /srv/vnetlab")
@click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="The only folder whose files clients may name.",
)
@click.option(
    "--listen",
    type=parse_address,
    default="127.0.0.1:7470",
    show_default=True,
    metavar="HOST:PORT",
    help="Where to listen. There is no authentication.",
)
@click.option(
    "--request-timeout",
    type=DURATION,
    default="10s",
    show_default=True,
    help="How long a client has to send its request.",
)
@click.option(
    "--work-timeout",
    type=DURATION,
    default="2m",
    show_default=True,
    help="How long an allocation may take.",
)
def command(
    root: Path, listen: tuple[str, int], request_timeout: float, work_timeout: float
) -> None:
    """Answer allocation requests over TCP, until stopped."""
    from reconciler.allocator.server import Daemon

    host, port = listen
    shown = f"[{host}]" if ":" in host else host
    Daemon(root, request_timeout, work_timeout).serve(
        host, port, lambda bound: click.echo(f"Listening on {shown}:{bound}", err=True)
    )
