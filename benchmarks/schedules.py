"""The study of `prepare` in docs/backtests.md: a day and night policy on hpc2n. Prints Markdown.

python benchmarks/schedules.py TRACES

TRACES holds hpc2n.swf, from the Parallel Workloads Archive.
"""

import argparse
from dataclasses import replace
from datetime import UTC
from math import inf
from pathlib import Path
from statistics import fmean

from backtests import MACHINES, site_of

from reconciler.report.tables import table
from reconciler.simulation.beginning import seat_members
from reconciler.simulation.cycles import Cycles, arrange
from reconciler.simulation.mover import Mover
from reconciler.simulation.replay import Replay
from reconciler.simulation.scores import fates
from reconciler.simulation.traces import load_trace
from reconciler.simulation.workload import Selection, workload
from reconciler.simulation.world import World

MACHINE = MACHINES["hpc2n"]
HEADINGS = ("Method", "Moves", "On time", "Idle", "While jobs wait", "Mean wait", "Killed")


class Metered(World):
    """Adds up the free part of each node of batch that is chosen or draining."""

    def __init__(self, *arguments):
        self.idle_s = self.wanted_s = 0
        self._free = {}
        super().__init__(*arguments)

    def refresh(self, seat):
        if seat.group == "batch" and (seat.cutoff or seat.drained):
            self._free[seat] = seat.free.cpus / seat.hardware.cpus
        else:
            self._free.pop(seat, None)
        super().refresh(seat)

    def pass_to(self, now):
        idle_s = (now - self.now) * sum(self._free.values())
        self.idle_s += idle_s
        self.wanted_s += idle_s if self.schedulers["batch"].queue else 0
        super().pass_to(now)


class Draining(Metered):
    """A chosen node starts no job at all, as if it had been drained."""

    def jobs(self):
        """With no queue in sight, the planner keeps to its first choice."""
        return [task.job for task in self.running.values()]

    def refresh(self, seat):
        super().refresh(seat)
        if seat.cutoff and seat.group:
            self.schedulers[seat.group].withdraw(seat)


def site(lent, prepare):
    hooks = {"drain": "pause", "undrain": "resume", "busy": "is-busy", "drained": "none"}
    night = {
        "name": "night",
        "when": {"from": "19:00", "to": "07:00", "timezone": "Europe/Stockholm"},
        "prepare": prepare,
        "pools": {"main": {"split": {"render": f"{lent}%"}}},
    }
    policy = {
        "version": 1,
        "nodes": "compute",
        "groups": {
            "batch": {"driver": "slurm", "controller": "head"},
            "render": {"driver": "systemd", "unit": "render.service", **hooks},
        },
        "pools": {"main": {"share": "100%", "algorithm": "static", "split": {"batch": "rest"}}},
        "guards": {"max_change": "100%"},
        "schedules": [night],
    }
    return site_of(MACHINE, policy)


def row(kind, label, prepare, lent, arrivals):
    loaded = site(lent, prepare)
    world = kind(loaded.policy, loaded.fleet, arrivals[0].time)
    seat_members(world)
    arrange(world)
    history = Replay(world, arrivals, Cycles(Mover(world, move_s=120), interval_s=60)).run()
    # The way back is left out: render has no jobs, so it is always on time.
    leaving = [each.on_time for each in history.switched if each.source == "batch"]
    wait_s = fmean(fate.wait_s for fate in fates(arrivals, history, {"batch": inf}))
    return (
        label,
        f"{len(leaving):,}",
        f"{fmean(leaving):.1%}",
        f"{world.idle_s / 3600:,.0f}",
        f"{world.wanted_s / 3600:,.0f}",
        f"{wait_s:,.0f}",
        str(len(world.harm)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("traces", type=Path)
    parser.add_argument("--prepare", nargs="+", default=["8h"])
    parser.add_argument("--lent", type=int, default=25, help="the night's share, in percent")
    parser.add_argument("--load", type=float, default=1)
    arguments = parser.parse_args()
    plain, trace = site(arguments.lent, "0s"), load_trace(arguments.traces / MACHINE.file, UTC)
    only_batch = replace(plain.policy, groups={"batch": plain.policy.groups["batch"]})
    selection = Selection("user", load=arguments.load, widest=MACHINE.nodes // 4)
    arrivals = workload(trace, only_batch, plain.fleet, selection).arrivals
    runs = [(Metered, "No prepare", "0s")]
    for prepare in arguments.prepare:
        runs.append((Metered, f"prepare: {prepare}", prepare))
        runs.append((Draining, f"Drain {prepare} ahead", prepare))
    rows = [row(*run, arguments.lent, arrivals) for run in runs]
    print(table(HEADINGS, rows, "markdown", numeric=range(1, len(HEADINGS))))


if __name__ == "__main__":
    main()
