"""The algorithms and drivers that there are, with their options."""

from collections.abc import Iterator, Sequence
from importlib.metadata import entry_points
from typing import Any

from reconciler.config.policy.schema import ALGORITHMS
from reconciler.drivers.registry import BUILT_IN
from reconciler.model.errors import InputError
from reconciler.model.policy import Policy
from reconciler.model.specs import PluginRef
from reconciler.plugins import loading
from reconciler.plugins.algorithm_guest import AlgorithmGuest
from reconciler.plugins.description import Schema, properties
from reconciler.plugins.driver_guest import DriverGuest
from reconciler.plugins.passwords import is_secret
from reconciler.plugins.wire import Guest
from reconciler.plugins.worker import Worker

Listed = dict[str, Any]

_SUMMARIES = {
    "static": "Keeps a declared split.",
    "deadline": "Serves the job that must start soonest.",
    "fair_share": "Serves the user who has the least.",
    "weighted": "Shares nodes out by tasks and priority.",
}
_BRIEF = {"enum", "description"}
_SHOWN = ("type", "enum", "default", "minimum", "maximum", "description")


def catalog(policy: Policy | None) -> dict[str, list[Listed]]:
    """A plugin that can't be loaded is listed with its `error`."""
    rules = policy.pool_variants if policy else ()
    algorithms = [pool.plugin for pools in rules for pool in pools.values() if pool.plugin]
    specs = [group.driver for group in policy.groups.values()] if policy else []
    drivers = [spec.plugin for spec in specs if spec.plugin]
    return {
        "algorithms": [
            *(_built_in(name, _SUMMARIES[name], keys, ()) for name, keys in ALGORITHMS.items()),
            *_plugins(loading.ALGORITHMS, algorithms, AlgorithmGuest),
        ],
        "drivers": [
            *(_built_in(name, d.summary, d.keys, d.required) for name, d in BUILT_IN.items()),
            *_plugins(loading.DRIVERS, drivers, DriverGuest),
        ],
    }


def _built_in(name: str, summary: str, keys: Schema, needed: Sequence[str]) -> Listed:
    # Their types and limits say little, as most take text such as 90s. `reconcile schema` has them.
    rules = {key: {k: rule[k] for k in rule.keys() & _BRIEF} for key, rule in keys.items()}
    options = _options({"properties": rules, "required": needed})
    return {"name": name, "origin": "built in", "summary": summary, "options": options}


def _plugins(group: str, named: list[PluginRef], guest: type[Guest]) -> Iterator[Listed]:
    installed = [PluginRef(name, None) for name in sorted(entry_points(group=group).names)]
    distinct = {(one.name, one.path, one.choose): one for one in (*installed, *named)}
    for reference in distinct.values():
        listed: Listed = {"name": reference.name, "origin": str(reference.path or "installed")}
        try:
            about = Worker(reference, guest).description
        except InputError as error:
            said = (str(one) if one.source else one.message for one in error.mistakes)
            yield listed | {"error": " ".join(said), "options": {}}
        else:
            listed |= {"interface": about.interface, "summary": about.summary}
            yield listed | {"options": _options(about.schema)}


def _options(schema: Schema) -> dict[str, Listed]:
    options = {}
    for name, rule in properties(schema).items():
        shown = {"type": "password"} if is_secret(rule) else rule
        options[name] = (
            {key: shown[key] for key in _SHOWN if key in shown}
            | {"description": rule.get("description", "")}
            | {"required": name in schema.get("required", ())}
        )
    return options
