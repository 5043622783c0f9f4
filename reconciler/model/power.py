"""Switching spare nodes off, and on again."""

from typing import Literal

from reconciler.model.fleet import Node
from reconciler.model.frozen import frozen

Method = Literal["redfish", "ipmi", "wake_on_lan", "commands"]


@frozen
class Power:
    method: Method
    nodes: frozenset[str]
    """Those that may be switched off."""
    off_after_s: float | None = 1800
    """None switches none off, and wakes those that are."""
    host: str | None = None
    """Where the BMCs are reached from. None is the state host."""
    timeout_s: float = 900
    """For a shutdown, and for a boot. A node that is wanted at a set time is woken this early."""
    credentials_env: str = "RECONCILE_BMC_CREDENTIALS"
    ca_file: str = ""
    verify_tls: bool = True
    cipher_suite: int | None = None
    broadcast: str = "255.255.255.255"
    on: str = ""
    off: str = ""
    status: str = ""

    def allows_off(self, node: str) -> bool:
        return self.off_after_s is not None and node in self.nodes

    def unaddressed(self, node: Node) -> str:
        """Why the method can't reach this node, if it can't."""
        key = address_key(self.method)
        return (
            f"the inventory gives it no reconcile_{key}" if key and not getattr(node, key) else ""
        )


def address_key(method: Method) -> str:
    """The field of a node that the method needs, if any."""
    return {"commands": "", "wake_on_lan": "mac"}.get(method, "bmc")
