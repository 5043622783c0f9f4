"""`power`."""

from dataclasses import replace

from reconciler.model.fleet import Fleet
from reconciler.model.power import Method, Power, address_key
from reconciler.schema import shapes as a
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope
from reconciler.schema.values import or_none, parse_long_timeout, parse_with_unit

_OWN_KEYS: dict[Method, tuple[str, ...]] = {
    "redfish": ("credentials_env", "ca_file", "verify_tls"),
    "ipmi": ("credentials_env", "cipher_suite"),
    "wake_on_lan": ("broadcast",),
    "commands": ("credentials_env", "on", "off", "status"),
}

POWER = a.keys(
    "Switching spare nodes off, and on again.",
    {
        "method": a.choice("How a node is switched on, and its power read.", *_OWN_KEYS),
        "off_after": a.nullable(a.duration("How long a node is spare and empty first.")),
        "nodes": a.texts("An Ansible pattern. By default, the whole fleet."),
        "host": a.text("A host that can reach the BMCs. By default, the state host."),
        "timeout": a.duration("How long a shutdown or a boot may take."),
        "credentials_env": a.variable("The environment variable that holds USER:PASSWORD."),
        "ca_file": a.line("On `host`, the certificates that the BMCs' are checked against."),
        "verify_tls": a.typed("boolean", "False accepts any certificate."),
        "cipher_suite": a.count("ipmitool's -C."),
        "broadcast": a.line("The address that wake-up packets are sent to."),
        "on": a.text("A command that switches $RECONCILE_NODE on."),
        "off": a.text("A command that shuts $RECONCILE_NODE down, in place of `shutdown` on it."),
        "status": a.text("A command that prints on or off for $RECONCILE_NODE."),
    },
    "method",
)


def read_power(entry: Entry, scope: Scope, fleet: Fleet) -> Power | None:
    if not (method := entry["method"].get()):
        return None
    for key in sorted(set().union(*_OWN_KEYS.values()).difference(_OWN_KEYS[method])):
        if entry[key].given:
            entry[key].fail(f"does nothing with method: {method}.")
    if method == "commands" and not (entry["on"].given and entry["status"].given):
        entry.fail("method: commands needs `on` and `status`.")
    if entry["ca_file"].given and entry["verify_tls"].get() is False:
        entry["ca_file"].fail("does nothing with verify_tls: false.")
    default = Power(method, _addressed(entry, method, scope.nodes(entry["nodes"]), fleet))
    return replace(
        default,
        off_after_s=entry["off_after"].read(or_none(parse_with_unit), default.off_after_s),
        host=scope.only_host(entry["host"]),
        timeout_s=entry["timeout"].read(parse_long_timeout, default.timeout_s),
        **{key: entry[key].get() for key in _OWN_KEYS[method] if entry[key].usable},
    )


def _addressed(entry: Entry, method: Method, nodes: frozenset[str], fleet: Fleet) -> frozenset[str]:
    """Only a node that we would know how to wake is switched off."""
    if not (key := address_key(method)):
        return nodes
    at: dict[str, str] = {}
    for name in sorted(nodes):
        if not (address := getattr(fleet[name], key)):
            continue
        if at.setdefault(address, name) != name:
            entry["method"].fail(f"{at[address]} and {name} have the same reconcile_{key}.")
        if method == "ipmi" and "/" in address:
            entry["method"].fail(f"ipmi needs HOST or HOST:PORT as the reconcile_bmc of {name}.")
    if nodes and not at:
        which = "none of power.nodes" if entry["nodes"].given else "no node"
        entry["method"].fail(f"{method} needs reconcile_{key} in the inventory: {which} has it.")
    return frozenset(at.values())
