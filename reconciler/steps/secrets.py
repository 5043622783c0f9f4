"""Whether a step's output is withheld. As with a hook's, it is if the step can reach a secret."""

from reconciler.drivers.services.orders import mentions_variables
from reconciler.model.fleet import Node
from reconciler.model.policy import Policy
from reconciler.model.steps import SiteStep

_OTHER_SOURCES = frozenset(
    ("ANSIBLE_VAULT", "vars", "hostvars", "vars_files", "include_vars", "lookup", "query", "q")
) | {"environ", "getenv", "dict", "no_log"}
"""The words with which a playbook or a deploy reaches values that it doesn't name."""


def may_print_secrets(step: SiteStep, node: Node, policy: Policy) -> bool:
    groups = (group for group in policy.groups.values() if node.name in group.nodes)
    # A worker's files are on the node, for any step to print.
    if any(mentions_variables(each) for group in groups for each in group.driver.templates):
        return True
    if step.command:
        return mentions_variables(step.command)
    named = (name for name in node.vars if name in step.words and not name.startswith("reconcile_"))
    return node.sealed or any(named) or not step.words.isdisjoint(_OTHER_SOURCES)
