"""Small policies and snapshots for the pure planner, built without any file."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction

from reconciler.drivers.services.spec import Hooks
from reconciler.drivers.slurm.spec import SlurmSpec
from reconciler.drivers.systemd.spec import SystemdSpec
from reconciler.model.fleet import Node
from reconciler.model.policy import Amount, Group, Guards, Policy, Pool
from reconciler.model.snapshot import Job, NodeState, Snapshot
from reconciler.planner.plan import plan

NOW = datetime(2027, 1, 4, 10, tzinfo=UTC)
UNGUARDED = Guards(max_change=None, max_unknown=None)
BACKOFF = "the last try failed (exit 1); not tried again before 10:05 UTC"
PARTITIONS = {"a": {"slurm": True}, "b": {"slurm": True}, "render": {}}


def at(seconds):
    return NOW + timedelta(seconds=seconds)


def amount(text):
    if text == "rest":
        return Amount("rest")
    if isinstance(text, int):
        return Amount("count", Fraction(text))
    return Amount("percent", Fraction(text.rstrip("%")))


def nodes(count, group=None, state="idle", prefix=None, **fields):
    """Nodes of 8 CPUs, named after their group unless a prefix is given."""
    fields = {"cpus": 8, "memory_mib": 32_000} | fields
    names = [f"{prefix or group or 'spare'}{number}" for number in range(1, count + 1)]
    return [NodeState(name, state, group, **fields) for name in names]


def names(states):
    return frozenset(node.name for node in states)


def job(id, group, **fields):
    """A pending job whose tasks each fill a node."""
    return Job(str(id), group, **{"state": "pending", "cpus": 8} | fields)


def running(states, **fields):
    """One job that fills each of these nodes."""
    return [
        job(f"on-{node.name}", node.group, state="running", runs_on=(node.name,), **fields)
        for node in states
    ]


def static(share="100%", **split):
    return {"algorithm": "static", "share": share, "split": split}


def pool(algorithm, share="100%", **fields):
    return {"algorithm": algorithm, "share": share, **fields}


def make_policy(states, pools, groups=("a", "b"), **fields):
    """`groups` are names, or map names to fields. They are services unless they say slurm=True."""
    everyone = names(states)
    if not isinstance(groups, dict):
        groups = {name: {} for name in groups}
    if "algorithm" in pools:
        pools = {"main": pools}
    return Policy(
        groups={name: _group(name, everyone, **each) for name, each in groups.items()},
        pools={name: _pool(name, everyone, groups, **each) for name, each in pools.items()},
        **{"guards": UNGUARDED} | fields,
    )


def _group(name, everyone, slurm=False, nodes=None, **fields):
    driver = SlurmSpec(("head",), name) if slurm else SystemdSpec(name, Hooks(stop_is_safe=True))
    return Group(name, driver, everyone if nodes is None else frozenset(nodes), **fields)


def _pool(name, everyone, all_groups, share, split=None, **fields):
    split = {group: amount(text) for group, text in (split or {}).items()}
    fields = {"groups": tuple(split or all_groups), "nodes": everyone} | fields
    return Pool(name, amount(share), split=split, **fields)


def fleet_of(states, **changes):
    """`changes` maps a node's name to what the inventory says of it."""
    return {node.name: Node(node.name, **changes.get(node.name, {})) for node in states}


def planned(policy, states, jobs=(), fleet=None, only=None, time=NOW, **fields):
    snapshot = Snapshot(time, tuple(states), tuple(jobs), **fields)
    return plan(policy, fleet or fleet_of(states), snapshot, only)


def targets(result):
    return {name: group.target for name, group in result.groups.items()}


def routes(moves):
    return Counter((move.source, move.destination) for move in moves)


def moved(result):
    return {move.node: move.destination for move in result.moves}


def stuck(result):
    return {each.subject: each.reason for each in result.stuck}


def applied(states, result):
    """The nodes once every move and repair is done."""
    done = {move.node: move for move in (*result.moves, *result.repairs)}

    def arrive(node):
        move = done[node.name]
        since = node.since if move.source == move.destination else result.time
        return replace(
            node, state="idle", group=move.destination, to=None, since=since, lease=move.lease
        )

    return [arrive(node) if node.name in done else node for node in states]
