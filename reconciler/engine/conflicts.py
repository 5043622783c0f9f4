"""Fences that go up before anything else, whatever the plan and its guards say."""

from collections.abc import Iterable

from reconciler.documents.state import BLANK, State
from reconciler.engine.observe import Survey
from reconciler.lifecycle import Step
from reconciler.model.plan import Move
from reconciler.model.snapshot import SIDELINED, NodeState


def missing_fences(
    nodes: Iterable[NodeState], survey: Survey, state: State
) -> dict[Step, list[Move]]:
    """In each scheduler, the nodes that work for another system with no fence of ours there.

    Held and unknown nodes too: a colleague's drain may be lifted at any moment, and our fence
    leaves it as it is. Only `reconcile_hold` forbids even this.
    """
    missing: dict[Step, list[Move]] = {}
    for node in nodes:
        record = state.nodes.get(node.name, BLANK)
        sidelined = record.drained and node.state in SIDELINED
        if (
            node.group is None
            or record.hold
            or not (node.conflict or sidelined or record.inherited)
        ):
            continue
        for driver, seen in survey.views[node.name].items():
            rival = driver.shows_drains and node.group not in driver.groups
            amiss = seen.refence or (sidelined and seen.held and not seen.drained)
            if rival and (seen.open or amiss) and not seen.stuck:
                move = Move(node.name, node.group, node.group, "conflict", node.conflict)
                missing.setdefault(Step("drain", driver), []).append(move)
    return missing
