"""What a group lacks while its hosts are asleep needs no person."""

from reconciler.model.words import counted
from reconciler.planner.state import State


def excuse_sleepers(state: State) -> None:
    """It follows the quotas, so a group is stuck only for its split or its bounds."""
    record, groups = state.record, state.policy.groups
    if not (record.stuck and (often_off := state.policy.intermittent)):
        return
    away = often_off.intersection(node.name for node in state.nodes.uncounted if node.absent_since)
    stuck, record.stuck = record.stuck, []
    for one in stuck:
        if one.subject in groups and (asleep := len(away & groups[one.subject].nodes)):
            record.notes.append(f"{one.reason} Asleep: {counted(asleep, 'node')}.")
        else:
            record.stuck.append(one)
