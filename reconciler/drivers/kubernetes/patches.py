"""Each step as a JSON patch, empty when there is nothing to do.

A patch tests the fence and the cordon that it was written for, so the API server refuses it if
someone got in between. It names no node and no resourceVersion, so that one command serves all
nodes alike.
"""

from collections.abc import Mapping

from reconciler.drivers.kubernetes import fence, replacements
from reconciler.drivers.kubernetes.kubectl import MANAGER
from reconciler.drivers.kubernetes.nodes import Labels, groups_of
from reconciler.drivers.kubernetes.objects import KubeNode, Taint

Patch = list[dict[str, object]]

_CORDON = "/spec/unschedulable"
_TAINTS = "/spec/taints"


def close(node: KubeNode, fleet: str, destination: str, *, inherited: bool) -> Patch:
    """Put our fence up, in place of release 0.1's cordon if that is `inherited`."""
    changes = _set_fence(node, fence.taint_for(fleet, destination))
    changes += _annotate(node, fence.DESTINATION, None if fence.fits(destination) else destination)
    if not fence.fence_of(node):
        changes += _annotate(node, replacements.ANNOTATION, None)
    return _if_unchanged(node, changes + (_lift_old_cordon(node) if inherited else []))


def leave(node: KubeNode, labels: Labels) -> Patch:
    changes = _unlabel(node, labels) + _annotate(node, replacements.ANNOTATION, None)
    return _if_unchanged(node, changes)


def note_evictions(node: KubeNode, record: str | None) -> Patch:
    return _if_unchanged(node, _annotate(node, replacements.ANNOTATION, record))


def join(node: KubeNode, labels: Labels, group: str, *, unreplaced: bool) -> Patch:
    """For a node that nobody holds, so any fence or cordon on it is ours.

    While a pod that we evicted from it is `unreplaced`, it keeps the record of that.
    """
    key, value = labels[group]
    changes = _unlabel(node, {name: label for name, label in labels.items() if name != group})
    if node.metadata.labels.get(key) != value:
        changes += _put("labels", node.metadata.labels, key, value)
    changes += _set_fence(node, None) + _annotate(node, fence.DESTINATION, None)
    if fence.fence_of(node) and not unreplaced:
        changes += _annotate(node, replacements.ANNOTATION, None)
    return _if_unchanged(node, changes + _lift_old_cordon(node))


def _if_unchanged(node: KubeNode, changes: Patch) -> Patch:
    if not changes:
        return []
    tests = [_test(_CORDON, node.spec.unschedulable or None)]
    if present := fence.fence_of(node):
        tests += [
            _test(f"{_place(node, present)}/{part}", getattr(present, part))
            for part in ("key", "value", "effect")
        ]
    return tests + changes


def _set_fence(node: KubeNode, wanted: Taint | None) -> Patch:
    """Only our own entry is written, so taints that others add meanwhile stay."""
    present = fence.fence_of(node)
    if present == wanted:
        return []
    if present:
        change = {"op": "replace", "value": wanted} if wanted else {"op": "remove"}
        return [{"path": _place(node, present), **change}]
    if node.spec.taints:
        return [{"op": "add", "path": f"{_TAINTS}/-", "value": wanted}]
    return [_test(_TAINTS, None), {"op": "add", "path": _TAINTS, "value": [wanted]}]


def _place(node: KubeNode, taint: Taint) -> str:
    return f"{_TAINTS}/{node.spec.taints.index(taint)}"


def _lift_old_cordon(node: KubeNode) -> Patch:
    unmark = _annotate(node, fence.CORDON_MARK, None)
    if not fence.has_old_cordon(node):
        return unmark
    record = f"/metadata/managedFields/{min(fence.cordon_owners(node))}"
    return [
        _test(f"{record}/manager", MANAGER),
        _test(f"{record}/fieldsV1/f:spec/f:unschedulable", {}),
        {"op": "remove", "path": _CORDON},
        *unmark,
    ]


def _unlabel(node: KubeNode, labels: Labels) -> Patch:
    keys = (labels[group][0] for group in groups_of(node, labels))
    return [{"op": "remove", "path": _path("labels", key)} for key in keys]


def _annotate(node: KubeNode, key: str, value: str | None) -> Patch:
    present = node.metadata.annotations
    if present.get(key) == value:
        return []
    if value is None:
        return [{"op": "remove", "path": _path("annotations", key)}]
    return _put("annotations", present, key, value)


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
