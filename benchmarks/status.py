"""`status` beside a dry run at 10,000 nodes, a year's `report` at 1,000, and the ledger's cost.

    python benchmarks/status.py [--runs 9] [--keep FOLDER]

The year is observed every 20 minutes. More often would add nothing: the ledger is by the hour.
"""

import argparse
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from offline_plan import BIN

from reconciler.engine.store import FREEZE, STATE, USAGE
from reconciler.engine.store.folder import FolderStore
from reconciler.engine.store.host import HostStore
from reconciler.engine.usage import Meter
from reconciler.model.fleet import Host
from reconciler.model.policy import Policy, StateLocation
from reconciler.model.snapshot import NodeState
from reconciler.remote.connections import connect

MOST_MB, MOST_REPORT_S = 50, 2
NOISE = 1.03
"""`status` and a dry run share all but their last fiftieth, so either may come out ahead."""
PUBLIC, OWNERS = [f"public{i}" for i in range(4)], [f"owner{i:02}" for i in range(16)]
STATES = ("busy",) * 14 + ("idle",) * 4 + ("draining", "held")


def write_site(folder, size):
    """Eight groups in racks of 50. Most nodes are busy, and the split moves over a thousand."""
    dice, groups = random.Random(0), [f"g{i}" for i in range(8)]
    lines = ["head", "[compute]"]
    for n in range(size):
        busy = f"simulated_busy={dice.randrange(1, 24)}h" if dice.random() < 0.8 else ""
        held = "simulated_held=DIMM" if dice.random() < 0.01 else ""
        home = groups[int((n / size) ** 1.5 * len(groups))]
        lines.append(f"n{n:05} simulated_group={home} reconcile_block=rack{n // 50} {busy} {held}")
    queue = ", ".join(f"{group} {size // 8}x2h" for group in groups)
    lines += ["[all:vars]", "ansible_connection=simulated", f'simulated_queue="{queue}"']
    slurm = "{driver: slurm, controller: head, exclusive: true}"
    split = ", ".join(f"{group}: 12.5%" for group in groups)
    policy = ["version: 1", "nodes: compute", "groups:", *(f"  {g}: {slurm}" for g in groups)]
    policy.append(f"pools: {{main: {{share: 100%, algorithm: static, split: {{{split}}}}}}}")
    folder.mkdir(parents=True)
    (folder / "hosts.ini").write_text("\n".join(lines))
    (folder / "policy.yaml").write_text("\n".join(policy))


def cpu_s():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run(folder, *arguments):
    """Wall time, CPU time and the output."""
    command = [BIN / "reconcile", *arguments, "-i", "hosts.ini", "-p", "policy.yaml"]
    cpu, began = cpu_s(), time.perf_counter()
    said = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    wall = time.perf_counter() - began
    return wall, cpu_s() - cpu, said


def timed(folder, commands, runs):
    """They take turns. Gives each one's median wall time."""
    rounds = [[run(folder, *command.split()) for command in commands] for _ in range(runs)]
    medians = []
    for command, results in zip(commands, zip(*rounds, strict=True), strict=True):
        wall, cpu = (statistics.median(each[at] for each in results) for at in (0, 1))
        print(
            f"{command:28} {wall:6.3f} s, {cpu:6.3f} s of CPU, {results[0][2].count(chr(10))} lines"
        )
        medians.append(wall)
    return medians


def campus():
    """1,000 nodes in 20 groups. Each of 16 owners lends to 4 borrowers, in all states."""
    owners = {f"n{n}": OWNERS[n % len(OWNERS)] for n in range(640)}

    @cache
    def nodes(seed):
        dice = random.Random(seed)
        lent = {name: dice.random() < 0.4 for name in owners}
        places = (
            dice.choice(PUBLIC) if lent.get(f"n{n}", True) else owners[f"n{n}"] for n in range(1000)
        )
        return [NodeState(f"n{n}", dice.choice(STATES), at, gpus=4) for n, at in enumerate(places)]

    return owners, nodes


def year(folder, runs):
    write_site(folder, 1000)
    run(folder, "--yes")
    state, (owners, nodes) = folder / ".simulated/hosts.ini", campus()
    meter, now = Meter(FolderStore(state, lambda: None), None, owners), datetime.now(UTC)
    for ago in range(365 * 72, -1, -1):
        meter.observe(now - timedelta(minutes=20 * ago), nodes(ago // 3 % 50))
    meter.save()
    megabytes = sum(path.stat().st_size for path in state.glob("usage*")) / 1e6
    print(f"A year's ledger: {megabytes:.1f} MB")
    (seconds,) = timed(folder, ["report --since 365d"], runs)
    return megabytes < MOST_MB and seconds < MOST_REPORT_S


def ledger_cost(folder, runs):
    """What a run does on its state host, with and without the ledger, through a real shell."""
    hosts, (owners, nodes) = {"here": Host("here", "local")}, campus()
    policy = Policy({}, {}, state=StateLocation("here", str(folder)))
    store = HostStore(connect(hosts), hosts, "here", policy)

    def cycle(metered):
        began, cpu = time.perf_counter(), cpu_s()
        with store.lock("benchmark") as lock:
            *_, stored = store.read([STATE, FREEZE, *[USAGE] * metered])
            if metered:
                meter = Meter(lock, stored, owners)
                meter.observe(store.clock.time, nodes(0))
                meter.save()
        return (time.perf_counter() - began) * 1000, (cpu_s() - cpu) * 1000

    rounds = [(*cycle(False), *cycle(True)) for _ in range(10 * runs)]
    wall, cpu, metered_wall, metered_cpu = map(statistics.median, zip(*rounds, strict=True))
    added = f"{metered_wall - wall:.1f} ms ({metered_cpu - cpu:.1f} ms of CPU)"
    print(f"The ledger adds {added} to a run of 1,000 nodes")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--keep", type=Path, help="a new folder, in which the sites stay")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root, runs = arguments.keep or Path(scratch), arguments.runs
        write_site(root / "large", 10_000)
        run(root / "large", "--yes")
        dry, status = timed(root / "large", ["--dry-run", "status"], runs)
        met = year(root / "year", runs)
        ledger_cost(root / "state", runs)
    sys.exit(not (met and status <= dry * NOISE))


if __name__ == "__main__":
    main()
