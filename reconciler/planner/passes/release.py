"""`idle_timeout`, for the nodes that no job has claimed."""

from reconciler.planner.algorithms import pool_sets
from reconciler.planner.rules.blocks import broken_first
from reconciler.planner.rules.reach import kept_by_mins
from reconciler.planner.select import why_not
from reconciler.planner.state import State
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.nodeset import each, size


def release_idle(state: State) -> None:
    assignment = state.assignment
    for pools in pool_sets(state):
        idle = assignment.unclaimed & assignment.movable & state.nodes.empty
        for name in sorted({group for one in pools for group in one.pool.groups}):
            if (timeout := state.policy.groups[name].idle_timeout_s) is None:
                continue
            reason = MoveReason("idle", f"idle for longer than the idle_timeout of {name}")
            members = idle & pools[0].quota.division.nodes & assignment.members[name]
            surplus = size(members) - kept_by_mins(state, members, name)
            for number in broken_first(state, list(each(members)), surplus, lambda _: None):
                node = state.nodes.counted[number]
                since = node.idle_since or node.since
                if node.state == "draining":
                    lapsed = node.to is None
                else:
                    lapsed = not since or (state.snapshot.time - since).total_seconds() >= timeout
                if lapsed and node.group == name and not why_not(state, number, None):
                    assignment.move(number, None, reason)
