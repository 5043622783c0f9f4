"""The study in docs/backtests.md: public traces under the default policies. Prints Markdown.

python benchmarks/backtests.py TRACES
python benchmarks/backtests.py TRACES --trace hpc2n --utilisation 50 --table waits

TRACES holds NASA-iPSC-1993-3.1-cln.swf.gz and hpc2n.swf, from the Parallel Workloads Archive, and
the folder itp, with cluster06.csv to cluster10.csv of microsoft/elasticflow-traces.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC
from functools import cached_property
from itertools import product
from pathlib import Path
from statistics import fmean

from reconciler.cli.options import Options
from reconciler.cli.site import load_site
from reconciler.report import tables
from reconciler.report.simulation.rows import lasting
from reconciler.simulation.backtest import Bench, Timing
from reconciler.simulation.scores import fates, percentile
from reconciler.simulation.traces import load_traces
from reconciler.simulation.workload import Selection, workload


@dataclass(frozen=True)
class Machine:
    file: str
    nodes: int
    cpus: int
    gpus: int = 0


MACHINES = {
    "nasa": Machine("NASA-iPSC-1993-3.1-cln.swf.gz", 128, 1),
    "hpc2n": Machine("hpc2n.swf", 120, 2),
    "itp": Machine("itp", 75, 8, gpus=8),
}
SLA_FACTORS = {"a": 1, "b": 2, "c": 4, "d": 8, "e": 8}
"""Times the trace's 95th-percentile run time, as the longest that a job should wait."""
DRIVERS = {
    "slurm": {"driver": "slurm", "controller": "head"},
    "slurm-min-0": {"driver": "slurm", "controller": "head", "min": 0},
    "service": {
        "driver": "systemd",
        "drain": "pause",
        "undrain": "resume",
        "busy": "is-busy",
        "drained": "none",
    },
}
POOLS = {
    "default": {
        "deadline": {"share": "70%", "algorithm": "deadline"},
        "fair_share": {"share": "30%", "algorithm": "fair_share"},
    },
    "deadline": {"main": {"share": "100%", "algorithm": "deadline"}},
    "fair_share": {"main": {"share": "100%", "algorithm": "fair_share"}},
}


def write_site(machine, policy, folder):
    hosts, rules = Path(folder, "hosts.ini"), Path(folder, "policy.yaml")
    hosts.write_text(
        f"head\n[compute]\nn[001:{machine.nodes:03}] reconcile_cpus={machine.cpus} "
        f"reconcile_gpus={machine.gpus}\n"
        "[all:vars]\nansible_connection=simulated\n"
    )
    rules.write_text(json.dumps(policy))
    return Options((hosts,), rules)


def site_of(machine, policy):
    with tempfile.TemporaryDirectory() as folder:
        return load_site(write_site(machine, policy, folder))


class Cell:
    """One trace at one utilisation."""

    def __init__(self, name, percent, arguments):
        self.label = {"Trace": name, "Used": f"{percent}%"}
        self.machine = machine = MACHINES[name]
        self.arguments = arguments
        self.timing = Timing(move_s=arguments.move_time)
        trace = load_traces([arguments.traces / machine.file], UTC, {})
        # Each of the GPU clusters is a group. Otherwise users are dealt over four.
        clusters = sorted({each.partition for each in trace.records}) if machine.gpus else []
        self.groups = list(SLA_FACTORS)[: len(clusters) or 4]
        mapping = dict(zip(clusters, self.groups, strict=False))
        site = self.site("default")

        def arrivals(load):
            selection = Selection(
                "partition" if clusters else "user", mapping, load, machine.nodes // 4
            )
            return workload(trace, site.policy, site.fleet, selection).arrivals

        plain = arrivals(1)
        capacity = machine.nodes * machine.cpus * (plain[-1].time - plain[0].time)
        self.load = percent / 100 * capacity / sum(each.cpu_s for each in plain)
        self.arrivals = arrivals(self.load)[: arguments.jobs]
        unit = percentile(sorted(each.runtime_s for each in plain), 95)
        self.slas = {group: round(factor * unit) for group, factor in SLA_FACTORS.items()}
        self.bench = Bench(site.policy, site.fleet, self.arrivals)
        self.replays = {}

    def site(self, *settings):
        return site_of(self.machine, self.policy(*settings))

    def policy(self, pools, slas=None, min_stay=None, off_after=None):
        kind = self.arguments.groups
        groups = {name: dict(DRIVERS[kind]) for name in self.groups}
        for name, group in groups.items():
            if kind == "service":
                group |= {"unit": f"{name}.service", "demand": {"host": "head", "command": "queue"}}
            if slas:
                group["sla"] = f"{slas[name]}s"
        policy = {"version": 1, "nodes": "compute", "groups": groups, "pools": POOLS[pools]}
        if off_after:
            policy["power"] = {
                "method": "commands",
                "on": "-",
                "status": "-",
                "off_after": off_after,
            }
            policy["groups"] = {name: groups[name] | {"idle_timeout": "10m"} for name in groups}
        if min_stay is not None:
            policy["guards"] = {"min_stay": f"{min_stay}s"}
        return policy

    def replay(self, pools, with_slas=False, min_stay=None, off_after=None):
        """Its history, and the CPU seconds that it took."""
        site = self.site(pools, self.slas if with_slas else None, min_stay, off_after)
        began = time.process_time()
        history = self.bench.under(pools, site.policy, site.fleet, self.timing)
        return history, time.process_time() - began

    @cached_property
    def fixed(self):
        return self.bench.fixed()

    @cached_property
    def threshold(self):
        return self.bench.threshold(self.timing)[1]

    @cached_property
    def merged(self):
        return self.bench.merged()

    @property
    def bound(self):
        return 1.25 * self.mean_wait(self.merged) + self.timing.interval_s + self.timing.move_s

    @cached_property
    def light_users(self):
        """The half of the users who bring the least work."""
        work = Counter()
        for arrival in self.arrivals:
            work[arrival.job.user] += arrival.cpu_s
        return set(sorted(work, key=work.get)[: len(work) // 2])

    @cached_property
    def ideal(self):
        """The merged queue, told in hindsight who the light users are and serving them first."""
        arrivals = [
            replace(each, job=replace(each.job, priority=100))
            if each.job.user in self.light_users
            else each
            for each in self.arrivals
        ]
        site = self.site("default")
        return Bench(site.policy, site.fleet, arrivals).merged()

    def fates(self, history):
        return fates(self.arrivals, history, self.slas)

    def mean_wait(self, history):
        return fmean(fate.wait_s for fate in self.fates(history))

    def missed(self, history):
        return sum(fate.late for fate in self.fates(history))

    def light_wait(self, history):
        light = (f for f in self.fates(history) if f.arrival.job.user in self.light_users)
        return percentile(sorted(fate.wait_s for fate in light), 95)


def verdict(met):
    return "met" if met else "missed"


def seconds(value):
    return f"{value:,.0f}"


def waits(cell):
    history, cpu_s = cell.replays["default", False]
    ours, fixed, merged = map(cell.mean_wait, (history, cell.fixed, cell.merged))
    bound, scaled = cell.bound, cell.mean_wait(cell.threshold)
    return {
        "Load": f"{cell.load:.2f}",
        "Jobs": f"{len(cell.arrivals):,}",
        "70/30": seconds(ours),
        "Merged": seconds(merged),
        "Bound": seconds(bound),
        "Within bound": verdict(ours <= bound),
        "Fixed": seconds(fixed),
        "A third of fixed": verdict(ours <= fixed / 3) if bound <= fixed / 3 else "no room",
        "Threshold": seconds(scaled),
        "Half of threshold": verdict(ours <= scaled / 2) if bound <= scaled / 2 else "no room",
        "Moves": f"{len(history.moves):,}",
        "Threshold's moves": f"{len(cell.threshold.moves):,}",
        "Plans": f"{history.plans:,}",
        "CPU s": f"{cpu_s:.1f}",
    }


def deadlines(cell):
    ours, fixed = cell.missed(cell.replays["deadline", True][0]), cell.missed(cell.fixed)
    return {
        "Shortest sla": lasting(cell.slas["a"]),
        "deadline": f"{ours:,}",
        "Fixed": f"{fixed:,}",
        "Half of fixed": verdict(ours <= fixed / 2),
        "Merged": f"{cell.missed(cell.merged):,}",
    }


def fairness(cell):
    alone, mixed, pure = (
        cell.light_wait(cell.replays[pools, True][0])
        for pools in ("deadline", "default", "fair_share")
    )
    return {
        "deadline": seconds(alone),
        "70/30": seconds(mixed),
        "70/30 halves it": verdict(mixed <= alone / 2),
        "fair_share": seconds(pure),
        "fair_share halves it": verdict(pure <= alone / 2),
        "Merged": seconds(cell.light_wait(cell.merged)),
        "Ideal": seconds(cell.light_wait(cell.ideal)),
    }


def stays(cell):
    row = {}
    for stay in cell.arguments.min_stay:
        history, _ = cell.replays["default", False, stay]
        row[lasting(stay)] = f"{seconds(cell.mean_wait(history))} / {len(history.moves):,}"
    return row


def power(cell):
    """Against the default policy, which has no `idle_timeout` either."""
    history = cell.replays["default", False, None, "30m"][0]
    ours, always_on = cell.mean_wait(history), cell.mean_wait(cell.replays["default", False][0])
    use = history.power
    return {
        "Idle node-hours": f"{use.idle_node_s / 3600:,.0f}",
        "Off": f"{use.off_node_s / 3600:,.0f} ({use.off_node_s / use.idle_node_s:.0%})",
        "Half": verdict(use.off_node_s >= use.idle_node_s / 2),
        "Boots": f"{use.boots:,}",
        "Always on": seconds(always_on),
        "With power": seconds(ours),
        "Within a boot": verdict(ours <= always_on + cell.timing.boot_s),
    }


TABLES = {
    "waits": ("Mean wait, in seconds", waits),
    "deadlines": ("Missed deadlines", deadlines),
    "fairness": ("Light users' 95th-percentile wait, in seconds", fairness),
    "min_stay": ("Mean wait in seconds / moves, by min_stay", stays),
    "power": ("Time off, and mean wait in seconds", power),
}


def needed(arguments):
    """The arguments of each replay that the chosen tables read."""
    by_table = {
        "waits": [("default", False)],
        "deadlines": [("deadline", True)],
        "fairness": [(pools, True) for pools in POOLS],
        "min_stay": [("default", False, stay) for stay in arguments.min_stay],
        "power": [("default", False), ("default", False, None, "30m")],
    }
    return list(dict.fromkeys(key for table in arguments.table for key in by_table[table]))


def replay(place, key, arguments):
    history, cpu_s = Cell(*place, arguments).replay(*key)
    print(*place, *key, f"{cpu_s:.0f} s", file=sys.stderr, flush=True)
    return history, cpu_s


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("traces", type=Path)
    parser.add_argument("--trace", nargs="+", choices=MACHINES, default=list(MACHINES))
    parser.add_argument("--utilisation", nargs="+", type=int, default=[30, 50, 70])
    parser.add_argument("--table", nargs="+", choices=TABLES, default=list(TABLES)[:3])
    parser.add_argument("--groups", choices=DRIVERS, default="slurm", help="what runs the groups")
    parser.add_argument("--move-time", type=int, default=120, help="in seconds")
    parser.add_argument("--min-stay", nargs="+", type=int, default=[0, 120, 300, 900, 3600])
    parser.add_argument(
        "--jobs", type=int, help="only this many of the first jobs, for a quick look"
    )
    parser.add_argument("--processes", type=int, default=1, help="replays to run at once")
    arguments = parser.parse_args()
    places = list(product(arguments.trace, arguments.utilisation))
    with ProcessPoolExecutor(arguments.processes) as pool:
        replays = {
            place: {key: pool.submit(replay, place, key, arguments) for key in needed(arguments)}
            for place in places
        }
        rows = {table: [] for table in arguments.table}
        for place in places:
            cell = Cell(*place, arguments)
            cell.replays = {key: future.result() for key, future in replays[place].items()}
            for table, found in rows.items():
                if table != "fairness" or not cell.machine.gpus:  # Those traces name no users.
                    found.append(cell.label | TABLES[table][1](cell))
    for table, found in filter(all, rows.items()):
        headings = list(found[0])
        cells = [list(row.values()) for row in found]
        print(f"{TABLES[table][0]}:\n")
        print(tables.table(headings, cells, "markdown", range(1, len(headings))), end="\n\n")


if __name__ == "__main__":
    main()
