"""Which inventory and policy to use: a flag, else the environment, else reconcile.toml."""

import os
from collections.abc import Sequence
from pathlib import Path

from reconciler.documents.text import read_text
from reconciler.model.errors import InputError, Mistake, did_you_mean

FILE_NAME = "reconcile.toml"
FILE_LIMIT_MIB = 1
_FLAGS = {"inventory": "-i", "policy": "-p"}


def inventory_paths(given: Sequence[Path]) -> Sequence[Path]:
    if given:
        return given
    # Commas, as in ANSIBLE_INVENTORY.
    named = [name.strip() for name in os.environ.get("RECONCILE_INVENTORY", "").split(",")]
    return [Path(name) for name in named if name] or _from_file("inventory")


def policy_path(given: Path | None) -> Path:
    named = given or os.environ.get("RECONCILE_POLICY")
    return Path(named) if named else _from_file("policy")[0]


def _from_file(key: str) -> list[Path]:
    file = _nearest_file()
    value = _settings(file).get(key) if file else None
    if file is None or not value:
        advice = f"Pass {_FLAGS[key]}, set RECONCILE_{key.upper()}, or name it in {FILE_NAME}."
        start = "" if file else " To start a site, run `reconcile init`."
        raise InputError(Mistake("reconcile", None, f"no {key} is named. {advice}{start}"))
    return [file.parent / os.path.expanduser(name) for name in value]  # noqa: PTH111 (never raises)


def _nearest_file() -> Path | None:
    """In this folder or above it, but not above the top of a git checkout."""
    here = Path.cwd()
    for depth, folder in enumerate([here, *here.parents]):
        file = folder / FILE_NAME
        # A stranger's file in a shared parent such as /tmp could name an executable inventory.
        if file.is_file() and (depth == 0 or file.stat().st_uid in (0, os.getuid())):
            return Path(*[".."] * depth, FILE_NAME)
        if (folder / ".git").exists():
            break
    return None


def _settings(file: Path) -> dict[str, list[str]]:
    import tomllib

    text = read_text(file, FILE_LIMIT_MIB)
    try:
        settings = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(Mistake(str(file), None, f"is not valid TOML: {error}.")) from error
    mistakes = [
        Mistake(str(file), _line_of(key, text), fault)
        for key, value in settings.items()
        if (fault := _fault(key, value))
    ]
    if mistakes:
        raise InputError(*mistakes)
    return {key: value if isinstance(value, list) else [value] for key, value in settings.items()}


def _fault(key: str, value: object) -> str | None:
    if key not in _FLAGS:
        hint = did_you_mean(key.lower(), _FLAGS) or ' The keys are "inventory" and "policy".'
        return f'unknown key "{key}".{hint}'
    names = value if key == "inventory" and isinstance(value, list) else [value]
    if all(isinstance(name, str) and name and name.isprintable() for name in names):
        return None
    return f"{key}: expected a path in quotes, with / between its parts."


def _line_of(key: str, text: str) -> int | None:
    lines = enumerate(text.split("\n"), start=1)
    return next((number for number, line in lines if line.lstrip(" \t[\"'").startswith(key)), None)
