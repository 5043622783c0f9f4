"""The policies and the jobs that the walk draws from."""

from dataclasses import dataclass

from tests.lab.servers.campus import NODES

FLEET = [node for node in NODES if node[0] != "m"]
MEMBERSHIP = ("batch", "chem", "gpu", "physics")
OWNERS = {"physics": "owner1", "chem": "owner2"}
ORDINARY = (
    "batch -c2",
    "batch -c8",
    "batch -N2 -c4",
    "batch --array=1-3 -c6",
    "short -c8",
    "debug -c4",
    "chem -c8",
    "gpu --gres=gpu:2",
    "physics --gres=gpu:4",
    "scavenger -c8",
    "scavenger -N3",
)
AWKWARD = (
    "batch -N2 -C icelake -c8",
    "batch -N3 -C [ib1|ib2] -c8",
    "batch -N3 -C ib2*2 -c8",
    "batch -N5 --exclusive",
    "batch -N2-6 -c8",
    "batch -n20",
    "batch -N2 -w {cpu} -c8",
    "batch -N2 -x c[01-05] -c8",
    "batch --no-requeue -c8",
    "batch --hold -C genoa",
    "batch --begin=now+1day -C ib1",
    "batch,short --mem=0",
    "chem -C ib1 -c8",
    "gpu -N2 --gres=gpu:1 -c8",
    "gpu --gres=shard:1 -c8",
    "gpu --gpus=a100:6",
    "gpu --gres=gpu:h100:4",
    "gpu --qos=capped --gres=gpu:4 --array=1-3",
    "physics -N3 --gres=gpu:4",
    "batch -c8 : -p gpu --gres=gpu:1",
)


@dataclass
class Pool:
    name: str
    pattern: str
    nodes: list
    groups: tuple
    """The first takes the rest of a split."""
    split: dict | None
    """With none it follows the queues."""


def pools():
    return [
        Pool("cpus", "cpu:chem_nodes", FLEET[:10], ("batch", "chem", "farm"), None),
        Pool("gpus", "a100:physics_nodes", FLEET[10:], ("gpu", "physics", "farm"), None),
    ]


def policy(campus, farm, pools, requeueing, in_flight):
    file = str(campus.membership_file)
    groups = {"farm": farm.group() | {"demand": {"file": "farm.json"}}}
    shares = {}
    for pool in pools:
        for name in pool.groups[:2]:
            groups[name] = {
                "driver": "slurm",
                "controller": "head",
                "membership_file": file,
                "nodes": pool.pattern,
                "sla": "1m" if name in OWNERS else "2d",
                "preempt": "requeue" if name in requeueing else "drain",
            }
        how = {"algorithm": "static", "split": pool.split} if pool.split else {}
        shares[pool.name] = {
            "nodes": pool.pattern,
            "share": "100%",
            "algorithm": "deadline",
        } | how
    return {
        "version": 1,
        "nodes": "compute:!large",
        "groups": groups,
        "pools": shares,
        "guards": {"in_flight": in_flight, "max_change": "100%", "min_stay": "0s"},
    }
