"""A fingerprint of the inventory variables that templates and steps use."""

import hashlib
import re

from reconciler.model.errors import InputError
from reconciler.model.fleet import Fleet, Node
from reconciler.model.policy import Policy


def digest_variables(policy: Policy, fleet: Fleet) -> str:
    """Empty where no template uses any."""
    values = []
    for group in sorted(policy.groups.values(), key=lambda group: group.name):
        words = set(re.findall(r"\w+", " ".join(each.text for each in group.driver.templates)))
        if "vars" in words:
            values += [(name, _named(fleet[name], words)) for name in sorted(group.nodes)]
    for step, nodes in policy.site_steps():
        if step.path or "vars" in step.words:
            named = ((name, _named(fleet[name], step.words)) for name in sorted(nodes))
            values += [pair for pair in named if pair[1]]
    if not values:
        return ""
    # A plan is passed around, and some values are passwords: make guessing them slow.
    return hashlib.scrypt(repr(values).encode(), salt=b"reconcile", n=1 << 14, r=8, p=1).hex()[:32]


def _named(node: Node, words: set[str] | frozenset[str]) -> list[tuple[str, object]]:
    values: list[tuple[str, object]] = []
    for key in sorted(words.intersection(node.vars)):
        try:
            values.append((key, node.vars[key]))
        except InputError:  # The driver reports it, if the template really needs it.
            values.append((key, None))
    return values
