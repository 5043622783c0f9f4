"""Says which blocks the moves split."""

from reconciler.model.names import fold
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import best, set_of

_MOST_NAMED = 8


def note_blocks(state: State) -> None:
    nodes, assignment = state.nodes, state.assignment
    if not (nodes.blocks and assignment.reasons):
        return
    moved, split = set_of(assignment.reasons), []
    for name, block in nodes.blocks.items():
        if (present := block & nodes.all) & moved and not present & nodes.draining:
            before, after = nodes.counted[best(present)].group, assignment.place[best(present)]
            if not present & ~nodes.origin[before] and present & ~assignment.members[after]:
                split.append(name)
    if split:
        more = f" and {len(split) - _MOST_NAMED:,} more" if len(split) > _MOST_NAMED else ""
        what = "Block" if len(split) == 1 else "Blocks"
        named = fold(sorted(split)[:_MOST_NAMED])
        state.record.notes.append(f"{what} {named}{more} will no longer be all in one group.")
