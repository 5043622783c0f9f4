"""A whole offline plan, beside the time that ansible-inventory needs just to read the inventory.

    python benchmarks/offline_plan.py [--nodes 10000] [--runs 3] [--keep FOLDER] [--site KIND]
    python benchmarks/offline_plan.py --large [--runs 1]

--large plans 100,000 nodes that all differ, and has no peer.
Every site has ten distinct jobs a node, and is also planned at a tenth of its size.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

BIN = Path(sys.executable).parent
NOW = datetime(2027, 1, 4, 10, tzinfo=UTC)
MOST_OF_ANSIBLE, MOST_MB, MOST_GROWTH = 0.5, 300, 12
LARGE, MOST_MB_IF_LARGE = 100_000, 1000


@dataclass(frozen=True)
class Shape:
    groups: int
    hardware_classes: int
    users: int
    busy: float
    owners: int = 0
    """The last so many groups each own a fiftieth of the nodes, and have lent a quarter of them."""
    block: int = 0
    """How many nodes share a leaf switch. Half of the multi-node jobs then need one block."""
    islands: bool = False
    """A block has one kind of hardware, and nine in ten are all in one group."""
    unlike: bool = False
    """No two nodes have the same memory or features, and many have too little for some jobs."""


SHAPES = {
    "plain": Shape(groups=4, hardware_classes=1, users=50, busy=0.5),
    "full": Shape(groups=4, hardware_classes=1, users=50, busy=0.97),
    "varied": Shape(groups=50, hardware_classes=24, users=2000, busy=0.5),
    "varied, full": Shape(groups=50, hardware_classes=24, users=2000, busy=0.97),
    "owned": Shape(groups=50, hardware_classes=24, users=2000, busy=0.5, owners=24, block=32),
    "owned, full": Shape(
        groups=50, hardware_classes=24, users=2000, busy=0.97, owners=24, block=32
    ),
    "islands": Shape(groups=4, hardware_classes=1, users=50, busy=0.5, block=32, islands=True),
    "varied, islands": Shape(
        groups=50, hardware_classes=24, users=2000, busy=0.5, block=32, islands=True
    ),
}
UNLIKE = Shape(groups=50, hardware_classes=24, users=2000, busy=0.5, unlike=True)


def pools(groups):
    half = groups[: len(groups) // 2]
    split = {name: f"{(120 if name in half else 80) / len(groups):g}%" for name in groups}
    alone = {
        name: {"main": {"share": "100%", "algorithm": name}}
        for name in ("static", "deadline", "fair_share", "weighted")
    }
    alone["static"]["main"]["split"] = split
    mixed = {
        "deadline": {"share": "70%", "algorithm": "deadline"},
        "fair_share": {"share": "30%", "algorithm": "fair_share"},
    }
    return alone | {"70-30": mixed}


def hardware(kind):
    return {
        "cpus": (64, 32, 128)[kind % 3],
        "memory_mib": (256_000, 512_000)[kind // 3 % 2],
        "gpus": 4 * (kind >= 18),
        "features": [f"gen{kind // 6}"],
    }


def job(number, group, shape, rng):
    special = shape.hardware_classes > 1 and rng.random() < 0.15
    return {
        "id": str(number),
        "group": group,
        "user": f"u{rng.randrange(shape.users)}",
        "state": "pending",
        "nodes": 4 if rng.random() < 0.02 else 1,
        "cpus": rng.choice((1, 2, 4, 8, 16, 32, 64)),
        "memory_mib": rng.randrange(500, 128_000),
        "priority": rng.randrange(1, 100),
        "runtime_s": rng.randrange(60, 20_000),
        "submitted": (NOW - timedelta(seconds=rng.randrange(86_400))).isoformat(),
        **(rng.choice(({"gpus": 1}, {"features": [f"gen{number % 4}"]})) if special else {}),
    }


def on_island(number, node, groups, shape):
    rng = random.Random(number)
    group = node["group"] if rng.random() < 0.1 else rng.choice(groups)
    return {"group": group} | hardware(rng.randrange(shape.hardware_classes))


def write_site(folder, size, shape):
    """Most of the queue is in the first half of the groups, so the others must give up nodes."""
    rng = random.Random(1)
    folder.mkdir(parents=True, exist_ok=True)
    groups = [f"g{number:02}" for number in range(shape.groups)]
    nodes, jobs = [], []
    owners, owned = groups[len(groups) - shape.owners :], size // 50
    memories = rng.sample(range(64_000, 1_024_000), size) if shape.unlike else []
    for number in range(size):
        node = {"name": f"n{number:05}", "group": rng.choice(groups), "state": "idle"}
        if number < owned * shape.owners and rng.random() < 0.75:
            node["group"] = owners[number // owned]
        if shape.block:
            node["block"] = f"spine{number // shape.block // 16}/leaf{number // shape.block}"
        nodes.append(node | hardware(rng.randrange(shape.hardware_classes)))
        if shape.islands:
            nodes[-1] |= on_island(number // shape.block, nodes[-1], groups, shape)
        if shape.unlike:
            nodes[-1]["memory_mib"] = memories[number]
            nodes[-1]["features"] += [f"rack{number // 40}", f"serial{number}"]
        if rng.random() < shape.busy:
            nodes[-1]["state"] = "busy"
            on_node = {"state": "running", "nodes": 1, "runs_on": [node["name"]]}
            jobs.append(job(len(jobs), nodes[-1]["group"], shape, rng) | on_node)
    weights = [30] * (shape.groups // 2) + [1] * (shape.groups - shape.groups // 2)
    # Every other owner has no queue, and so lends. The rest recall.
    weights = [0 if name in owners[::2] else n for name, n in zip(groups, weights, strict=True)]
    for group in rng.choices(groups, weights, k=10 * size - len(jobs)):
        jobs.append(job(len(jobs), group, shape, rng))
        if shape.block and jobs[-1]["nodes"] > 1 and len(jobs) % 2:
            jobs[-1]["one_block"] = True
    snapshot = {"version": 1, "time": NOW.isoformat(), "nodes": nodes, "jobs": jobs}
    (folder / "snapshot.json").write_text(json.dumps(snapshot))
    (folder / "hosts.ini").write_text(f"[control]\nhead\n\n[compute]\nn[00000:{size - 1:05}]\n")
    members = {name: {"driver": "slurm", "controller": "head"} for name in groups}
    for at, name in enumerate(owners):
        loans = {"max": "50%", "recall": "4h"}
        members[name] |= {"owns": f"n[{at * owned:05}-{(at + 1) * owned - 1:05}]", "loans": loans}
    for name, each in pools(groups).items():
        policy = {"version": 1, "nodes": "compute", "groups": members, "pools": each}
        (folder / f"{name}.yaml").write_text(json.dumps(policy, indent=1))


# A child starts with its parent's peak memory, so a small process launches and measures it.
LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - began, peak * 1024 / 1e6, file=sys.stderr)
"""


def measure(command, folder):
    """Seconds, peak megabytes and the command's JSON."""
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *command],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return *map(float, done.stderr.split()[-2:]), json.loads(done.stdout)


def ansible(folder, size):
    seconds, _, listed = measure([BIN / "ansible-inventory", "-i", "hosts.ini", "--list"], folder)
    assert len(listed["compute"]["hosts"]) == size
    return (seconds,)


def plan(algorithm, folder, size):
    files = ["-i", "hosts.ini", "-p", f"{algorithm}.yaml", "--snapshot", "snapshot.json"]
    command = [BIN / "reconcile", "--dry-run", "--allow", "max_change", *files, "--format", "json"]
    seconds, peak, result = measure(command, folder)
    assert sum(group["target"] for group in result["groups"].values()) == size
    assert result["moves"], f"{algorithm} moved nothing in {folder}"
    return seconds, peak, len(result["moves"])


def in_turns(jobs, runs):
    """The medians of each job's figures. Taking turns shares out a machine's slow spells."""
    rounds = [{name: job() for name, job in jobs.items()} for _ in range(runs)]
    figures = {name: zip(*(each[name] for each in rounds), strict=True) for name in jobs}
    return {name: [*map(statistics.median, columns)] for name, columns in figures.items()}


def compare(root, size, runs, shapes, most_mb, *, has_peer):
    met = True
    for number, (name, shape) in enumerate(shapes.items()):
        large, small = root / f"{number}-large", root / f"{number}-small"
        write_site(large, size, shape)
        write_site(small, size // 10, shape)
        algorithms = pools(["a", "b"])
        jobs = {"peer": partial(ansible, large, size)} if has_peer else {}
        for algorithm in algorithms:
            jobs[algorithm, large] = partial(plan, algorithm, large, size)
            jobs[algorithm, small] = partial(plan, algorithm, small, size // 10)
        found = in_turns(jobs, runs)
        print(f"\n{name}: {shape}")
        if peer := has_peer and found["peer"][0]:
            print(f"  ansible-inventory reads {size:,} nodes in {peer:.2f} s")
        print("  ALGORITHM    MOVES  SECONDS  OF ANSIBLE   MB  TIME ×  MEMORY ×")
        for algorithm in algorithms:
            seconds, peak, moves = found[algorithm, large]
            small_seconds, small_peak, _ = found[algorithm, small]
            growth = seconds / small_seconds, peak / small_peak
            good = peak < most_mb and max(growth) <= MOST_GROWTH
            good &= not peer or seconds <= MOST_OF_ANSIBLE * peer
            met &= good
            part = f"{seconds / peer:.2f}" if peer else ""
            print(
                f"  {algorithm:10} {moves:7,} {seconds:8.2f} {part:>11} {peak:4.0f} "
                f"{growth[0]:7.1f} {growth[1]:9.1f}{'' if good else '  MISSED'}"
            )
    against = f"{MOST_OF_ANSIBLE} of Ansible, " if has_peer else ""
    print(f"\nAt most: {against}{most_mb} MB, {MOST_GROWTH}× for 10× the size.")
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="write the sites here, and leave them")
    parser.add_argument("--site", action="append", choices=SHAPES, help="only this kind")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root, runs = arguments.keep or Path(scratch), arguments.runs
        if arguments.large:
            size, shapes = arguments.nodes or LARGE, {"unlike": UNLIKE}
            met = compare(root, size, runs, shapes, MOST_MB_IF_LARGE, has_peer=False)
        else:
            shapes = {name: SHAPES[name] for name in arguments.site or SHAPES}
            met = compare(root, arguments.nodes or 10_000, runs, shapes, MOST_MB, has_peer=True)
    sys.exit(not met)


if __name__ == "__main__":
    main()
