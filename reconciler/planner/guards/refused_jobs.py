"""The jobs that a scheduler will refuse once a plan has made one of its partitions smaller."""

from collections.abc import Iterator

from reconciler.model.plan import Plan
from reconciler.model.policy import Policy
from reconciler.model.snapshot import NodeState, Snapshot
from reconciler.model.words import counted
from reconciler.planner.rules.required_nodes import stays_listed


def refused_jobs(plan: Plan, policy: Policy, snapshot: Snapshot) -> Iterator[str]:
    going = {move.node: move.destination for move in plan.moves if move.cause != "manual"}
    for group in sorted(policy.groups.keys() & snapshot.refuses_wide):
        before, after = [], []
        for node in snapshot.nodes:
            if group == node.group or group in node.listed_in:
                before.append(node)
                place = going.get(node.name, group)
                is_its_own = place and node.name in policy.groups[group].owns
                if is_its_own or stays_listed(policy.groups, group, place):
                    after.append(node)
            elif going.get(node.name) == group:
                after.append(node)
        kinds = []
        if len(after) < len(before):
            kinds.append(f"span more than {counted(len(after), 'node')}")
        if lost := sorted(_offers(before) - _offers(after)):
            kinds.append(f"ask for {' or '.join(lost)}")
        if kinds:
            which = f"jobs that {', or that '.join(kinds)}" if after else "every job"
            yield f"After this plan, the scheduler of {group} will refuse {which}."


def _offers(nodes: list[NodeState]) -> set[str]:
    return {
        *("GPUs" for node in nodes if node.gpus),
        *(name for node in nodes for name in (*node.features, *node.gpu_types)),
        *(one.name for node in nodes for one in node.resources),
    }
