"""Connections to hosts, as the command line's options ask for them."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, closing
from typing import TYPE_CHECKING

from reconciler.cli.options import Options
from reconciler.model.fleet import Host

if TYPE_CHECKING:
    from reconciler.remote.commands import Remote


def dial(options: Options, hosts: Mapping[str, Host]) -> "Remote":
    """Comes before drivers or the engine are imported, since it patches."""
    from reconciler.cli.verbose import Echoing
    from reconciler.remote.connections import connect, prepare

    prepare()
    remote = connect(hosts, ssh_config=options.ssh_config, transport=options.transport)
    return Echoing(remote) if options.verbose else remote


def connected(options: Options, hosts: Mapping[str, Host]) -> AbstractContextManager["Remote"]:
    return closing(dial(options, hosts))
