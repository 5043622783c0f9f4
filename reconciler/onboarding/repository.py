"""The files of a new site, and writing them without overwriting anything."""

import json
import os
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from reconciler.config.settings import FILE_NAME
from reconciler.model.errors import InputError, Mistake
from reconciler.model.frozen import frozen

if TYPE_CHECKING:
    from reconciler.config.inventory import Inventory
    from reconciler.onboarding.layout import Layout

STAGING = "inventories/staging.ini"
REQUIREMENTS = "ci/requirements.txt"
EXAMPLES = ("demo", "campus", "ai-lab", "studio")

_COPIED = {
    "templates/worker.env.j2": "worker.env.j2",
    "ci/reconcile": "reconcile.sh",
    "ci/apply": "apply.sh",
    "ci/review": "review.py",
    ".github/workflows/reconcile.yml": "github.yml",
    ".gitlab-ci.yml": "gitlab.yml",
    ".pre-commit-config.yaml": "pre-commit.yaml",
    ".gitignore": "gitignore",
    REQUIREMENTS: "requirements.txt",
}


@frozen
class Draft:
    """Texts by path."""

    core: Mapping[str, str]
    """These only make sense together, so none may exist yet."""
    staging: str


def simulated_site(example: str) -> Draft:
    inventory, policy = f"inventories/{example}.ini", f"policies/{example}.yaml"
    demo = {path: _packaged(f"simulation/demo/{Path(path).name}") for path in (inventory, policy)}
    return Draft(demo | {FILE_NAME: _settings([inventory], policy)}, demo[inventory])


def live_site(layout: "Layout", own: "Inventory | None", folder: Path) -> Draft:
    from reconciler.onboarding import inventories, policies
    from reconciler.onboarding.patterns import patterns_for

    patterns = patterns_for(layout, own)
    if not own:
        core = {"inventories/production.ini": inventories.production(layout, patterns)}
    elif added := inventories.additions(layout, patterns):
        core = {f"inventories/{layout.systems[0].kind.noun}s.ini": added}
    else:
        core = {}
    sources = [*(_seen_from(folder, path) for path in (own.sources if own else ())), *core]
    policy = "policies/main.yaml"
    core |= {policy: policies.policy(layout, patterns), FILE_NAME: _settings(sources, policy)}
    return Draft(core, inventories.staging(layout, patterns))


def write(draft: Draft, folder: Path, install_from: str | None) -> tuple[list[str], list[str]]:
    """Returns the paths that were written, and those that were there already and were kept."""
    texts = {**draft.core, STAGING: draft.staging}
    texts |= {path: _packaged(f"onboarding/site/{name}") for path, name in _COPIED.items()}
    if install_from:
        texts[REQUIREMENTS] += f"{install_from}\n"
    kept = [path for path in texts if os.path.lexists(folder / path)]
    if taken := [path for path in kept if path in draft.core]:
        advice = "exists, and init overwrites nothing. Choose another folder."
        raise InputError(*(Mistake(str(folder / path), None, advice) for path in taken))
    written = [path for path in texts if path not in kept]
    try:
        for path in written:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
        for path in written:
            (folder / path).touch(0o777 if texts[path].startswith("#!") else 0o666, exist_ok=False)
            (folder / path).write_text(texts[path], encoding="utf-8")
    except OSError as error:
        place = str(error.filename or folder)
        raise InputError(Mistake(place, None, f"can't be written: {error.strerror}.")) from error
    return written, kept


def _seen_from(folder: Path, path: Path) -> str:
    """Not resolved, since group_vars is looked for beside a link and not beside its target."""
    return os.path.relpath(path.parent.resolve() / path.name, folder.resolve())


def _settings(inventories: Sequence[str], policy: str) -> str:
    named = inventories[0] if len(inventories) == 1 else inventories
    return (
        "# What `reconcile` uses in this folder, unless -i and -p say otherwise.\n"
        f'inventory = {json.dumps(named, ensure_ascii=False)}\npolicy = "{policy}"\n'
    )


def _packaged(name: str) -> str:
    return (files("reconciler") / name).read_text(encoding="utf-8")
