"""What both SSH transports assume of a host that its configuration says nothing more about."""

import re

from reconciler.remote.faults import FaultError
from reconciler.remote.link import Host

CONNECT_TIMEOUT_S = 15
ALIVE_INTERVAL_S = 10
ALIVE_COUNT = 3

_ADDRESS = re.compile(r"[\w:][\w.:%+-]*")
_USER = re.compile(r"\w[\w .@+\\-]*\$?")
"""Windows has DOMAIN\\user, spaces and a final $."""


def address_of(host: Host) -> str:
    """Refuses what ssh would take for an option or a user, or a ProxyCommand for shell."""
    address = host.address or host.name
    if not _ADDRESS.fullmatch(address):
        raise FaultError("unreachable", "the name is no host name or address: set ansible_host")
    if host.user and not _USER.fullmatch(host.user):
        raise FaultError("unreachable", "ansible_user is no account name")
    return address
