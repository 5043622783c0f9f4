"""A policy's references to other people's algorithms and drivers. Nothing is imported here."""

import os.path
from collections.abc import Collection
from dataclasses import replace

from reconciler.model.errors import did_you_mean
from reconciler.model.specs import PluginRef
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope
from reconciler.schema.values import parse_timeout


def plugin_ref(
    owner: Entry, kind: str, built_in: Collection[str], scope: Scope
) -> PluginRef | None:
    """The plugin under `owner`'s key `kind`, which is `algorithm` or `driver`."""
    choice = owner[kind]
    named = choice["plugin"] if isinstance(choice.value, dict) else choice
    if not named.usable:
        return None
    options = choice["options"] if choice["options"].given else owner["options"]
    if choice["options"].given and owner["options"].given:
        owner["options"].fail(f"the options are also given on line {options.line}. Keep one.")
    name, path = named.value, scope.path(named)
    on_disk = named is not choice and os.path.exists(path)  # noqa: PTH110 (never raises)
    if not on_disk and name not in (installed := _installed(kind)):
        if named is choice:
            hint = did_you_mean(name.lower(), [*built_in, *installed])
            hint = hint or f" Use {', '.join(built_in)} or {{plugin: PATH}}."
            named.fail(f'unknown {kind} "{name}".{hint}')
        else:
            named.fail(f"{path} does not exist. A plugin's path is relative to the policy's file.")
        return None
    plugin = PluginRef(
        name=path.resolve().name.removesuffix(".py") if on_disk else name,
        path=path if on_disk else None,
        options=options.get({}),
        choose=choice["name"].get(),
        source=owner.source,
        line=choice.line,
        option_lines={key: option.line for key, option in options.fields.items()},
    )
    return replace(plugin, timeout_s=choice["timeout"].read(parse_timeout, plugin.timeout_s))


def _installed(kind: str) -> set[str]:
    from importlib.metadata import entry_points

    return set(entry_points(group=f"reconcile.{kind}s").names)
