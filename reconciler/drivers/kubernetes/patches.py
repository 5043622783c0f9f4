"""Each step as a JSON patch, empty when there is nothing to do.

A patch tests the cordon that it was written for, so the API server refuses it if someone got in
between. It names no node and no resourceVersion, so that one command serves all nodes alike.
"""

from collections.abc import Mapping

from reconciler.drivers.kubernetes.kubectl import MANAGER
from reconciler.drivers.kubernetes.nodes import (
    CORDON_MARK,
    Labels,
    cordon_owners,
    cordoned_by_us,
    groups_of,
)
from reconciler.drivers.kubernetes.objects import KubeNode

Patch = list[dict[str, object]]

_CORDON = "/spec/unschedulable"


def cordon(node: KubeNode) -> Patch:
    if node.spec.unschedulable:
        return []
    return [
        *_same_cordon(node),
        {"op": "add", "path": _CORDON, "value": True},
        *_put("annotations", node.metadata.annotations, CORDON_MARK, "true"),
    ]


def leave(node: KubeNode, labels: Labels) -> Patch:
    changes = _unlabel(node, labels)
    return [*_same_cordon(node), *changes] if changes else []


def join(node: KubeNode, labels: Labels, group: str) -> Patch:
    key, value = labels[group]
    changes = _unlabel(node, {name: label for name, label in labels.items() if name != group})
    if node.metadata.labels.get(key) != value:
        changes += _put("labels", node.metadata.labels, key, value)
    if cordoned_by_us(node):
        changes.append({"op": "remove", "path": _CORDON})
    if CORDON_MARK in node.metadata.annotations:
        changes.append({"op": "remove", "path": _path("annotations", CORDON_MARK)})
    return [*_same_cordon(node), *changes] if changes else []


def _same_cordon(node: KubeNode) -> Patch:
    if not cordoned_by_us(node):
        return [_test(_CORDON, node.spec.unschedulable or None)]
    record = f"/metadata/managedFields/{min(cordon_owners(node))}"
    return [
        _test(f"{record}/manager", MANAGER),
        _test(f"{record}/fieldsV1/f:spec/f:unschedulable", {}),
    ]


def _unlabel(node: KubeNode, labels: Labels) -> Patch:
    keys = (labels[group][0] for group in groups_of(node, labels))
    return [{"op": "remove", "path": _path("labels", key)} for key in keys]


def _put(section: str, present: Mapping[str, str], key: str, value: str) -> Patch:
    if present:
        return [{"op": "add", "path": _path(section, key), "value": value}]
    whole = f"/metadata/{section}"
    return [_test(whole, None), {"op": "add", "path": whole, "value": {key: value}}]


def _test(path: str, value: object) -> dict[str, object]:
    """None tests that the field is absent."""
    return {"op": "test", "path": path, "value": value}


def _path(section: str, key: str) -> str:
    return f"/metadata/{section}/{key.replace('/', '~1')}"
