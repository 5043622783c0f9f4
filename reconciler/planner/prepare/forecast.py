"""The fleet as it is expected to be at a boundary, if the chosen nodes take nothing longer."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from math import inf

from reconciler.model.plan import Move, Plan
from reconciler.model.snapshot import SIDELINED, Job, NodeState, Snapshot
from reconciler.model.words import utc
from reconciler.planner.state import State
from reconciler.planner.state.nodes import is_busy
from reconciler.planner.state.nodeset import each, union
from reconciler.planner.state.schedules import SCHEDULED, Boundary
from reconciler.planner.state.time_limits import backfills

TYPICAL = 0.9
"""A typical task is as long as this share of its group's tasks, or longer."""
UNTIMED_TASK_S = 3600
"""Where a group's queue doesn't say how long its tasks are."""


class Forecast:
    def __init__(self, state: State, plan: Plan) -> None:
        self._state, self._now = state, plan.time
        self._nodes = {node.name: node for node in state.nodes.states}
        # What demand has had to put off may never happen.
        owed = [move for move in plan.deferred if move.cause in SCHEDULED]
        self._places = {move.node: move.destination for move in (*plan.moves, *owed)}
        self._moving = set(self._places)
        self.spoken_for = {move.node for move in owed}
        """Nodes with another move to make first, which are prepared once they have made it."""

    def carry_out(self, later: Plan) -> None:
        self._places |= {move.node: move.destination for move in later.moves}
        self.spoken_for.update(move.node for move in later.moves)

    def snapshot(self, boundary: Boundary) -> Snapshot:
        projected = [self._project(node, boundary) for node in self._nodes.values()]
        # A job that spans several nodes is listed once.
        jobs = dict.fromkeys(job for _, some in projected for job in some)
        return replace(
            self._state.snapshot,
            time=boundary.at,
            nodes=tuple(node for node, _ in projected),
            jobs=(*jobs, *self._owners_jobs(boundary)),
            moves_last_hour=0,
            applied_policy=self._state.written.digest,
            frozen=None,
        )

    def _project(self, node: NodeState, boundary: Boundary) -> tuple[NodeState, list[Job]]:
        """A node, and what will still run on it.

        The planner takes draining nodes first, then idle ones, then those free soonest. So a
        chosen node that will be on time is shown as draining, and any other such as idle.
        """
        if node.state in SIDELINED:
            return node, []
        name, group = node.name, self._places.get(node.name, node.group)
        chosen = self._is_chosen(node, boundary)
        tenants = self._state.jobs.tenants.get(name, ()) if group == node.group else ()
        jobs = [job for job, _ in tenants if job.service]
        overrun_s = 0 if jobs else self._overrun_s(node, group, boundary, chosen=chosen)
        if overrun_s:
            jobs = [Job(name, group or "", "running", runtime_s=overrun_s, runs_on=(name,))]
        is_kept = chosen and not overrun_s and name not in self._wanted
        is_off = node.state == "off" and group is None
        return replace(
            node,
            group=group,
            state="draining" if is_kept else "busy" if jobs else "off" if is_off else "idle",
            to=node.cutoff.to if node.cutoff else node.to,
            empty=not jobs,
            cutoff=None,
            also_in=(),
            conflict="",
        ), jobs

    def gaps(self, boundary: Boundary) -> dict[str, float]:
        """How long each node would stand idle if nothing backfilled. Idle ones suit long jobs."""
        left_s = self._left_s(boundary)
        nodes = (node for node in self._nodes.values() if backfills(self._state.policy, node.group))
        gaps = {node.name: max(0, left_s - self._free_in(node)) for node in nodes}
        # A chosen node never gives way to one that is just as idle.
        return gaps | dict.fromkeys(self._wanted, left_s - 1)

    @cached_property
    def _wanted(self) -> set[str]:
        """Chosen nodes that are idle while their cutoff holds up a job. Busy ones may stand in."""
        state, nodes = self._state, self._state.nodes
        idle = nodes.where(lambda node: node.cutoff and node.state == "idle") & nodes.all
        if not (idle and state.ranking.least_disruption) or state.snapshot.problems:
            return set()
        held_up = union(
            layout[0][0] & nodes.origin[job.group] & state.hardware.too_long(job)
            for job in state.shapes.examples.values()
            for layout in state.hardware.layouts(job)
        )
        return {nodes.counted[node].name for node in each(idle & held_up)}

    def drains_at(self, move: Move, boundary: Boundary) -> datetime | None:
        """None where a cutoff does better, or the node's work need not be awaited."""
        lead_s = self._leads.get(move.source)
        if lead_s is None:
            return None
        return boundary.at - timedelta(seconds=min(round(lead_s), boundary.prepare_s))

    def outlasting(self, name: str, boundary: Boundary) -> str:
        """The work on a node that is known to end after the boundary, by name."""
        jobs, node = self._state.jobs, self._nodes[name]
        if self._free_in(node) <= self._left_s(boundary):
            return ""
        tenants = () if name in jobs.guessed else jobs.tenants.get(name, ())
        last = max((job for job, _ in tenants), key=jobs.ends_in, default=None)
        if last is None or not (last.runtime_s or backfills(self._state.policy, last.group)):
            return ""
        if not last.runtime_s:
            return f"{last.label} has no time limit"
        return f"{last.label} ends by {utc(self._now + timedelta(seconds=jobs.ends_in(last)))}"

    def _owners_jobs(self, boundary: Boundary) -> list[Job]:
        """Those that a cutoff would hold up, and that would then stop the loan anyway."""
        owners, left_s = self._state.nodes.owned, self._left_s(boundary)
        waiting = (job for job in self._state.jobs.pending if job.group in owners) if owners else ()
        return [job for job in waiting if (job.runtime_s or inf) > left_s]

    def _left_s(self, boundary: Boundary) -> float:
        return (boundary.at - self._now).total_seconds()

    def _is_chosen(self, node: NodeState, boundary: Boundary) -> bool:
        if node.name in self.spoken_for:
            return False
        if node.cutoff:
            return self._now < node.cutoff.at <= boundary.at
        return node.state == "draining" and node.name not in self._moving

    def _overrun_s(
        self, node: NodeState, group: str | None, boundary: Boundary, *, chosen: bool
    ) -> float:
        """For how long after the boundary its present work goes on."""
        left_s = self._left_s(boundary)
        free_in = self._free_in(node)
        if free_in < inf:
            return max(0, free_in - left_s)
        if self.outlasting(node.name, boundary):
            return inf
        # Work of unknown length counts against a node only when that is about to be closed.
        closes_now = left_s <= min(self._leads.get(group, inf), boundary.prepare_s)
        return 1 if closes_now and not chosen else 0

    def _free_in(self, node: NodeState) -> float:
        group, jobs = self._state.policy.groups.get(node.group or ""), self._state.jobs
        if not is_busy(node) or (group and group.stops_at_once):
            return 0
        return inf if node.name in jobs.guessed else jobs.free_in(node.name)

    @cached_property
    def _leads(self) -> dict[str | None, float]:
        """One typical task, for each group whose nodes must be drained ahead."""
        groups, jobs = self._state.policy.groups, self._state.jobs
        tasks: dict[str, list[Job]] = {
            name: []
            for name, group in groups.items()
            if not (group.driver.backfills or group.stops_at_once)
        }
        for job in (*jobs.running, *jobs.pending) if tasks else ():
            if job.group in tasks:
                tasks[job.group].append(job)
        return {name: _typical_s(some) for name, some in tasks.items()}


def _typical_s(jobs: list[Job]) -> float:
    timed = sorted((job.runtime_s, job.count) for job in jobs if job.runtime_s)
    left = TYPICAL * sum(count for _, count in timed)
    for runtime_s, count in timed:
        if (left := left - count) <= 0:
            return runtime_s
    return UNTIMED_TASK_S
