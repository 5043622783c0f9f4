"""Whether a pod may run on a node, by its selector, its node affinity and the node's taints."""

from collections.abc import Iterable, Mapping
from typing import Self

from reconciler.drivers.kubernetes.fence import is_fence
from reconciler.drivers.kubernetes.objects import (
    KubeNode,
    LabelSelector,
    Pod,
    Requirement,
    Taint,
    Term,
    Toleration,
)
from reconciler.model.frozen import frozen


@frozen
class Constraints:
    selector: frozenset[tuple[str, str]]
    terms: tuple[Term, ...]
    tolerations: tuple[Toleration, ...]

    @classmethod
    def of(cls, pod: Pod) -> Self:
        spec = pod.spec
        terms = spec.affinity.node_affinity.required.node_selector_terms
        return cls(frozenset(spec.node_selector.items()), terms, spec.tolerations)

    def allow(self, node: KubeNode, labels: Mapping[str, str]) -> bool:
        """`labels` stand in for the node's own: they are what it would have as a member."""
        return self.select(node, labels) and all(
            tolerates(self.tolerations, taint) for taint in node.spec.taints if _lasts(taint)
        )

    def select(self, node: KubeNode, labels: Mapping[str, str]) -> bool:
        """Whatever its taints."""
        return all(labels.get(key) == value for key, value in self.selector) and (
            not self.terms or any(_matches(term, node, labels) for term in self.terms)
        )


def tolerates(tolerations: Iterable[Toleration], taint: Taint) -> bool:
    return any(
        toleration.key in ("", taint.key)
        and toleration.effect in ("", taint.effect)
        and (toleration.operator == "Exists" or toleration.value == taint.value)
        for toleration in tolerations
    )


def selects(selector: LabelSelector | None, labels: Mapping[str, str]) -> bool:
    return (
        selector is not None
        and selector.match_labels.items() <= labels.items()
        and all(_holds(one, labels.get(one.key)) for one in selector.match_expressions)
    )


def _lasts(taint: Taint) -> bool:
    """Whether it would still keep pods off the node once that had joined."""
    lifted = is_fence(taint) or taint.key == "node.kubernetes.io/unschedulable"
    return not lifted and taint.effect != "PreferNoSchedule"


def _matches(term: Term, node: KubeNode, labels: Mapping[str, str]) -> bool:
    return (
        bool(term.match_expressions or term.match_fields)
        and all(_holds(one, labels.get(one.key)) for one in term.match_expressions)
        and all(_holds(one, node.metadata.name) for one in term.match_fields)
    )


def _holds(requirement: Requirement, value: str | None) -> bool:
    match requirement.operator:
        case "In":
            return value in requirement.values
        case "NotIn":
            return value not in requirement.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    try:
        excess = int(value or "") - int(requirement.values[0])
    except (ValueError, IndexError):
        return False
    return {"Gt": excess > 0, "Lt": excess < 0}.get(requirement.operator, False)
