"""An inventory in the JSON of `ansible-inventory --list`."""

import json
from typing import Any

from reconciler.config.inventory.scopes import Scopes
from reconciler.config.inventory.values import Unsafe, Vaulted


def dump_listing(scopes: Scopes) -> str:
    tree = scopes.tree
    listing: dict[str, Any] = {}
    for name, group in tree.groups.items():
        hosts = [] if group is tree.all else list(group.hosts)
        parts = {"children": [child.name for child in group.children], "hosts": hosts}
        if body := {key: names for key, names in parts.items() if names}:
            listing[name] = body
    hostvars = {
        host: {name: _tagged(variable.value) for name, variable in variables.items()}
        for host in tree.hosts
        if (variables := scopes.of(host))
    }
    listing["_meta"] = {"hostvars": hostvars, "profile": "inventory_legacy"}
    return json.dumps(listing, indent=4, sort_keys=True, default=lambda date: date.isoformat())


def _tagged(value: Any) -> Any:
    match value:
        case Unsafe():
            return {"__ansible_unsafe": str(value)}
        case Vaulted():
            return {"__ansible_vault": value.ciphertext}
        case list():
            return [_tagged(item) for item in value]
        case dict():
            return {_key(key): _tagged(item) for key, item in value.items()}
    return value


def _key(key: object) -> str:
    return key if isinstance(key, str) else json.dumps(key)
