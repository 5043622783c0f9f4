"""The `fair_share` algorithm: the user with the lowest score is served next."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from heapq import heapify, heappop, heapreplace
from itertools import accumulate, takewhile
from math import inf
from typing import cast

from reconciler.balance.deadline import Urgency
from reconciler.balance.entitlement import ROUNDING, Scores, Stakes, entitlements
from reconciler.balance.supply import Supply, Tenants
from reconciler.model.policy import Group, Pool
from reconciler.model.snapshot import Job

DEFAULTS = {"lease": 60, "cpu_weight": 2, "memory_weight": 1, "gpu_weight": 32_000}
"""Seconds, and the cost of a millicore, a MiB and a GPU. A GPU costs as much as 16 CPUs."""


class FairShare:
    def __init__(
        self, pool: Pool, supply: Supply, running: Sequence[Job], urgency: Urgency, stakes: Stakes
    ) -> None:
        options = {**DEFAULTS, **cast("Mapping[str, float]", pool.options)}
        self._lease = options["lease"]
        self._cpu = 1000 * options["cpu_weight"]
        self._memory = options["memory_weight"]
        self._gpu = options["gpu_weight"]
        self._supply = supply
        self._running = running
        self._urgency = urgency
        self._stakes = stakes
        self._counted = 0

    def cost(self, job: Job) -> float:
        """Of one slot. Never nothing, or its user would keep the turn for ever."""
        return self._cpu * job.cpus + self._memory * job.memory_mib + self._gpu * job.gpus or 1

    def lease_s(self, group: Group, job: Job) -> float:
        """How long a grant is safe from being contested."""
        lifetime = group.lifetime
        if lifetime and lifetime.seconds is not None:
            return min(lifetime.seconds, self._lease)
        return job.runtime_s if lifetime and lifetime.jobs is not None else self._lease

    def scores(self) -> Scores:
        """Running work, plus what every pool has granted in this plan, less what it drains."""
        scores, found = self._scores, self._supply.found
        for job, slots in found[self._counted :]:
            scores[job.user] += self.cost(job) * slots
        self._counted = len(found)
        return scores

    @cached_property
    def _holdings(self) -> Scores:
        holdings: Scores = defaultdict(float)
        for job in self._running:
            holdings[job.user] += self.cost(job) * job.count * job.nodes
        return holdings

    @cached_property
    def _scores(self) -> Scores:
        return self._holdings.copy()

    @cached_property
    def _node_cost(self) -> float:
        return self._stakes.node_cost(sum(self._holdings.values()))

    @cached_property
    def _heaviest(self) -> Sequence[tuple[str, float]]:
        """Users by falling score, as it was when first asked for."""
        return sorted(self._scores.items(), key=lambda each: (-each[1], each[0]))

    @cached_property
    def _tickets(self) -> Mapping[str, Sequence[int]]:
        tickets = defaultdict(list)
        for ticket, user in enumerate(self._supply.users):
            tickets[user].append(ticket)
        return tickets

    @cached_property
    def _entitlements(self) -> Mapping[str, float]:
        supply, running = self._supply, self._running
        return entitlements(self._stakes, supply, self._tickets, running, self._urgency, self.cost)

    def serve(self) -> None:
        self._take_turns(partial(self._supply.serve, one_turn=True), lambda _: 0)

    def preempt(self) -> None:
        """Turns go by the score at a task's last node, since a node that says no isn't asked again.

        A wide job would otherwise use up the nodes that yield to a narrow one.
        """
        jobs = self._supply.jobs
        self._take_turns(
            self._drain_for, lambda ticket: self.cost(jobs[ticket]) * (jobs[ticket].nodes - 1)
        )

    def _drain_for(self, ticket: int) -> int | None:
        supply, job = self._supply, self._supply.jobs[ticket]
        score = self._scores[job.user]
        # Entitlements keep the peace with other pools. Alone, the order of two users is enough.
        entitlement = self._entitlements.get(job.user, 0) if self._stakes.other_groups else inf
        affords = score + self.cost(job) * self._must_afford(job) <= entitlement
        if affords and (job.nodes == 1 or self._could_complete(job, supply.lacks[ticket])):
            return supply.preempt(ticket, partial(self._yields, job, score), one_turn=True)
        if supply.has_coming:
            return supply.preempt(ticket, None, one_turn=True)
        return 0 if score < entitlement else None

    def _must_afford(self, job: Job) -> float:
        """How many of a task's slots its user's entitlement has to cover before any is drained.

        What lies beyond it can be drained back, so only an overdue job is worth the attempt.
        """
        if job.nodes > 1 and self._urgency.due(job) > 0:
            return job.nodes - 0.5
        return job.nodes / 2

    def _could_complete(self, job: Job, lacks: int) -> bool:
        """Whether heavier users can spare all that a wide task lacks. A part would stand idle."""
        after = self._scores[job.user] + self.cost(job) * job.nodes
        heavier = takewhile(lambda each: each[1] > after, self._heaviest)
        spared = accumulate(max(0, self._scores[user] - after) for user, _ in heavier)
        needed = self._node_cost * min(job.nodes, lacks) - ROUNDING
        return any(total >= needed for total in spared)

    def _yields(self, job: Job, score: float, tenants: Tenants, slots: int) -> bool:
        """No drain reverses the order of two users."""
        after = score + self.cost(job) * slots * job.nodes
        is_own = any(each.user == job.user for each, _ in tenants)
        return not is_own and self._can_spare(tenants, lambda _: after)

    def give_up(self, tenants: Tenants) -> bool:
        """Not if one of its users would drain one back."""
        return self._can_spare(tenants, lambda user: self._entitlements.get(user, 0))

    def could_give_up(self, running: Iterable[Job], nodes: int) -> bool:
        scores, spared = self.scores(), 0.0
        surplus: dict[str, float] = {}
        for job in running:
            user, cost, slots = job.user, self.cost(job), job.count * job.nodes
            surplus.setdefault(user, scores[user] - self._entitlements.get(user, 0) + ROUNDING)
            if (given := min(slots, surplus[user] // cost)) > 0:
                surplus[user] -= given * cost
                spared += given * (len(job.runs_on) or slots) / slots
            if spared + ROUNDING >= nodes:
                return True
        return False

    def _can_spare(self, tenants: Tenants, floor: Callable[[str], float]) -> bool:
        """Whether the loss of a node leaves each of its users at their `floor`."""
        losses: Scores = defaultdict(float)
        for job, slots in tenants:
            losses[job.user] += self.cost(job) * slots
        scores = self.scores()
        return all(scores[user] - loss + ROUNDING >= floor(user) for user, loss in losses.items())

    def _backlog(self, user: str) -> float:
        """A heavy user between two jobs scores as little as a light one, but has a longer queue."""
        jobs, asked = self._supply.jobs, self._supply.asked
        return sum(self.cost(jobs[ticket]) * asked[ticket] for ticket in self._tickets[user])

    def _take_turns(
        self, grant: Callable[[int], int | None], handicap: Callable[[int], float]
    ) -> None:
        """`grant` returns the slots that it found for a ticket, or None to end its user's turns.

        A user's place in line is their score plus the `handicap` of their next ticket.
        """
        supply, lacks = self._supply, self._supply.lacks
        if supply.is_spent:
            return
        scores = self.scores()
        queues = {user: supply.waiting(tickets) for user, tickets in self._tickets.items()}
        turns = [
            (scores[user] + handicap(head), 0 if scores[user] else self._backlog(user), head, user)
            for user, queue in queues.items()
            if (head := next(queue, None)) is not None
        ]
        heapify(turns)
        while turns and not supply.is_spent:
            _, backlog, ticket, user = turns[0]
            slots = grant(ticket)
            if slots:
                self.scores()
            following = ticket if slots and lacks[ticket] else next(queues[user], None)
            if following is None or slots is None:
                heappop(turns)
            else:
                heapreplace(turns, (scores[user] + handicap(following), backlog, following, user))
