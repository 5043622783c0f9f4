"""The `fair_share` algorithm: the user with the lowest score is served next."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from functools import cached_property, partial
from heapq import heapify, heappop, heapreplace
from math import inf
from typing import cast

from reconciler.model.snapshot import Job, Lease
from reconciler.model.words import counted
from reconciler.planner.algorithms.base import PoolAlgorithm
from reconciler.planner.algorithms.entitlement import (
    SCORE_ROUNDING,
    Cost,
    Scores,
    entitlements,
    other_pools,
)
from reconciler.planner.allocation.busy import BusyRound
from reconciler.planner.allocation.idle import IdleRound
from reconciler.planner.allocation.rounds import Round
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.jobs import Tenants

DEFAULTS = {"lease": 60, "cpu_weight": 2, "memory_weight": 1, "gpu_weight": 32_000}
"""Seconds, and the cost of a millicore, a MiB and a GPU. A GPU costs as much as 16 CPUs."""


class FairShare(PoolAlgorithm):
    turn = 2

    def prepare(self) -> None:
        options = {**DEFAULTS, **cast("Mapping[str, float]", self.pool.options)}
        self._lease, self._cpu = options["lease"], 1000 * options["cpu_weight"]
        self._memory, self._gpu = options["memory_weight"], options["gpu_weight"]
        self._is_alone = not other_pools(self.state, self.pool)[1]
        self._counted = 0

    def cost(self, job: Job) -> float:
        """Of one slot. Never nothing, or its user would keep the turn for ever."""
        return self._cpu * job.cpus + self._memory * job.memory_mib + self._gpu * job.gpus or 1

    def scores(self) -> Scores:
        """Running work, plus what every pool has granted in this plan, less what it drains."""
        scores, found = self._scores, self.state.capacity.found
        for job, slots in found[self._counted :]:
            scores[job.user] += self.cost(job) * slots
        self._counted = len(found)
        return scores

    @cached_property
    def _scores(self) -> Scores:
        scores: Scores = defaultdict(float)
        for job in self.state.jobs.running:
            scores[job.user] += self.cost(job) * job.count * job.nodes
        return scores

    @cached_property
    def _ranks(self) -> Mapping[str, Sequence[int]]:
        """Each user's waiting jobs."""
        jobs, ranks = self.state.jobs, defaultdict[str, "array[int]"](lambda: array("I"))
        for rank, user in enumerate(jobs.by_rank([job.user for job in jobs.pending])):
            ranks[user].append(rank)
        return ranks

    @cached_property
    def _entitlements(self) -> Mapping[str, float]:
        return entitlements(self.state, self.quota, self._ranks, self.cost)

    def allocate(self, turn: IdleRound) -> None:
        self._take_turns(turn, partial(turn.serve, label=self.label, one_turn=True), lambda _: 0)

    def preempt(self, turn: BusyRound) -> None:
        """Turns go by the score at a task's last node, since a node that says no isn't asked again.

        A multi-node job would otherwise use up the nodes that yield to a narrow one.
        """
        self._take_turns(
            turn, partial(self._drain_for, turn), lambda job: self.cost(job) * (job.nodes - 1)
        )

    def _drain_for(self, turn: BusyRound, rank: int) -> int | None:
        job = self.state.jobs.queue[rank]
        score = self._scores[job.user]
        # Entitlements keep the peace with other pools. Alone, the order of two users is enough.
        entitlement = inf if self._is_alone else self._entitlements.get(job.user, 0)
        if score < entitlement and score + self.cost(job) * self._must_afford(job) <= entitlement:
            return turn.serve(rank, self.label, partial(self._yields, job, score), one_turn=True)
        if turn.has_coming:
            if turn.lacks_only_a_drain(job):
                return 0
            return turn.serve(rank, self.label, None, one_turn=True)
        return 0 if score < entitlement else None

    def _must_afford(self, job: Job) -> float:
        """How many of a task's slots its user's entitlement has to cover before any is drained.

        What lies beyond it can be drained back, so only an overdue job is worth the attempt.
        """
        if job.nodes > 1 and self.state.urgency.due(job) > 0:
            return job.nodes - 0.5
        return job.nodes / 2

    def _yields(self, job: Job, score: float, tenants: Tenants, slots: int) -> bool:
        """No drain reverses the order of two users."""
        after = score + self.cost(job) * slots * job.nodes
        is_own = any(other.user == job.user for other, _ in tenants)
        return not is_own and self._can_spare(tenants, lambda _: after)

    def gives_up(self, tenants: Tenants) -> bool:
        """Not if one of its users would drain one back."""
        return self._can_spare(tenants, lambda user: self._entitlements.get(user, 0))

    def could_give_up(self, running: Iterable[Job], nodes: int) -> bool:
        scores, spared = self.scores(), 0.0
        surplus: dict[str, float] = {}
        for job in running:
            user, cost, slots = job.user, self.cost(job), job.count * job.nodes
            surplus.setdefault(
                user, scores[user] - self._entitlements.get(user, 0) + SCORE_ROUNDING
            )
            if (given := min(slots, surplus[user] // cost)) > 0:
                surplus[user] -= given * cost
                spared += given * (len(job.runs_on) or slots) / slots
            if spared + SCORE_ROUNDING >= nodes:
                return True
        return False

    def _can_spare(self, tenants: Tenants, floor: Callable[[str], float]) -> bool:
        """Whether the loss of a node leaves each of its users at their `floor`."""
        losses: Scores = defaultdict(float)
        for job, slots in tenants:
            losses[job.user] += self.cost(job) * slots
        scores = self.scores()
        return all(
            scores[user] - loss + SCORE_ROUNDING >= floor(user) for user, loss in losses.items()
        )

    def _backlog(self, user: str) -> float:
        """A heavy user between two jobs scores as little as a light one, but has a longer queue."""
        if self._scores[user]:
            return 0
        queue, asked = self.state.jobs.queue, self.state.capacity.asked
        return sum(self.cost(queue[rank]) * asked[rank] for rank in self._ranks[user])

    def _take_turns(self, turn: Round, grant: Callable[[int], int | None], handicap: Cost) -> None:
        """`grant` returns the slots that it found for a rank, or None to end its user's turns.

        A user's place in line is their score plus the `handicap` of their next job.
        """
        if not turn.live:
            return
        scores, jobs, lacks = self.scores(), self.state.jobs.queue, self.state.capacity.lacks
        queues = {user: turn.waiting(ranks) for user, ranks in self._ranks.items()}
        line = [
            (scores[user] + handicap(jobs[at]), self._backlog(user), at, user)
            for user, queue in queues.items()
            if (at := next(queue, None)) is not None
        ]
        heapify(line)
        while line and turn.live:
            _, backlog, rank, user = line[0]
            if slots := grant(rank):
                self.scores()
            at = rank if slots and lacks[rank] else next(queues[user], None)
            if at is None or slots is None:
                heappop(line)
                continue
            job = jobs[at]
            line[0] = first = scores[user] + (job.nodes > 1 and handicap(job)), backlog, at, user
            # One who got nothing is mostly still first, and a heap would sift all the same.
            if len(line) < 3 or line[1] < first or line[2] < first:
                heapreplace(line, first)

    def label(self, group: str, job: Job | None) -> MoveReason:
        """The lease is how long the grant is safe from being contested."""
        assert job
        policy, lease_s = self.state.policy, self._lease
        if (lifetime := policy.groups[group].lifetime) and lifetime.seconds is not None:
            lease_s = min(lifetime.seconds, lease_s)
        elif lifetime and lifetime.jobs is not None:
            lease_s = job.runtime_s
        length = timedelta(seconds=max(lease_s, policy.guards.min_stay or 0))
        text = f"{self.pool.name}: job {job.id} of {job.user or 'a user'}, whose score is lowest"
        return MoveReason("demand", text, job, Lease(job.user, self.state.snapshot.time + length))

    def about_job(self, rank: int) -> str:
        user, scores = self.state.jobs.queue[rank].user, self.scores()
        lower = sum(scores[other] < scores[user] for other in self._ranks)
        ahead = f"behind {counted(lower, 'waiting user')}" if lower else "and none is lower"
        return (
            f"Pool {self.pool.name} serves the lowest score. With this plan, "
            f"{user or 'its user'} scores {scores[user]:,.0f}, {ahead}."
        )
