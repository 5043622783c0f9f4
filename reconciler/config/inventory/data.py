"""JSON or YAML text as data."""

import json
from typing import Any

from reconciler.config.inventory.repeats import repeat_warning
from reconciler.config.inventory.values import Unsafe, Vaulted
from reconciler.model.errors import InputError, Mistake


def parse_data(text: str, source: str, warnings: list[str]) -> Any:
    """Ansible takes either format under either extension."""
    not_json = None
    if text.lstrip().startswith("{"):
        try:
            return parse_json(text, source, warnings)
        except InputError as error:
            not_json = error  # but YAML's flow style starts the same way
    from reconciler.config.inventory.yaml_data import parse_yaml

    try:
        return parse_yaml(text, source, warnings)
    except InputError as not_yaml:
        raise (not_json if not_json and source.endswith(".json") else not_yaml) from None


def parse_json(text: str, source: str, warnings: list[str]) -> Any:
    def build(pairs: list[tuple[str, Any]]) -> Any:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            mapping = {}
            for key, value in pairs:
                if key in mapping:
                    warnings.append(repeat_warning(key, mapping[key], value, source, None))
                mapping[key] = value
        return _untag(mapping)

    try:
        return json.loads(text, object_pairs_hook=build)
    except json.JSONDecodeError as error:
        raise InputError(Mistake(source, error.lineno, f"not valid JSON: {error.msg}.")) from None
    except (RecursionError, ValueError):
        raise InputError(Mistake(source, None, "nests too deep, or has a huge number.")) from None


def _untag(mapping: dict[str, Any]) -> Any:
    if "__ansible_vault" in mapping:
        return Vaulted(str(mapping["__ansible_vault"]))
    if "__ansible_unsafe" in mapping:
        return Unsafe(mapping["__ansible_unsafe"])
    return mapping
