"""What a policy would leave running, drained or off, with nothing to look after it."""

from collections.abc import Iterator

from reconciler.documents.state import State
from reconciler.engine.cluster import Cluster
from reconciler.model.names import fold


def orphans(state: State, cluster: Cluster) -> Iterator[str]:
    yield from _left_off(state, cluster)
    for name, record in state.groups.items():
        group = cluster.policy.groups.get(name)
        if group and group.driver.identity == record.identity:
            continue
        if members := state.possible_members(name):
            change = f"points it at {group.driver.identity}" if group else "drops it"
            yield (
                f'The group "{name}" ({record.identity}) still has {fold(members)}, and the '
                f"policy {change}. Empty it first: put it back with min: 0 and max: 0, and apply."
            )
    dropped = [
        name
        for name, node in state.nodes.items()
        if name not in cluster.fleet and (node.drained or node.transit)
    ]
    if dropped:
        yield (
            f"{fold(dropped)} left the fleet while lent out, drained or switched off by "
            "reconcile. Put them back with reconcile_retire=true and apply, then drop them."
        )


def _left_off(state: State, cluster: Cluster) -> Iterator[str]:
    """Nodes that this policy could not wake again."""
    off = [name for name, record in state.nodes.items() if record.is_off and name in cluster.fleet]
    if off and not cluster.policy.power:
        yield (
            f"The policy has no `power`, but reconcile has switched off {fold(off)}. "
            "Put it back with off_after: none, release any of them that is held, and apply."
        )
