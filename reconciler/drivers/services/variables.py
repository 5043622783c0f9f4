"""A fingerprint of the inventory variables that service groups' templates use."""

import hashlib
import re
from collections.abc import Iterable

from reconciler.drivers.services.orders import hook_templates
from reconciler.model.errors import InputError
from reconciler.model.fleet import Fleet, Node
from reconciler.model.policy import Group
from reconciler.model.specs import ServiceSpec


def digest_variables(groups: Iterable[Group], fleet: Fleet) -> str:
    """Empty where no template uses any."""
    values = []
    for group in sorted(groups, key=lambda group: group.name):
        if isinstance(spec := group.driver, ServiceSpec):
            templates = (*hook_templates(spec).values(), *spec.hooks.files.values())
            words = set(re.findall(r"\w+", " ".join(template.text for template in templates)))
            if "vars" in words:
                values += [(name, _named(fleet[name], words)) for name in sorted(group.nodes)]
    if not values:
        return ""
    # A plan is passed around, and some values are passwords: make guessing them slow.
    return hashlib.scrypt(repr(values).encode(), salt=b"reconcile", n=1 << 14, r=8, p=1).hex()[:32]


def _named(node: Node, words: set[str]) -> list[tuple[str, object]]:
    values: list[tuple[str, object]] = []
    for key in sorted(words.intersection(node.vars)):
        try:
            values.append((key, node.vars[key]))
        except InputError:  # The driver reports it, if the template really needs it.
            values.append((key, None))
    return values
