"""The last node of a group that a waiting job fits on.

Slurm holds a job as BadConstraints once that node has gone, even if it comes back.
"""

from collections.abc import Callable, Mapping
from functools import cached_property

from reconciler.model.policy import Group
from reconciler.model.snapshot import Job
from reconciler.placement.board import Board
from reconciler.placement.cohorts import Cohorts
from reconciler.placement.hardware import Hardware
from reconciler.placement.masks import each
from reconciler.placement.work import Work


class Lifelines:
    def __init__(self, board: Board, work: Work, groups: Mapping[str, Group]) -> None:
        self._board = board
        self._work = work
        self.brittle = {name for name, group in groups.items() if group.driver.kind == "slurm"}
        """Groups whose jobs don't recover, so that not even a declared state takes the node."""
        self._blocked = [job for job in work.blocked if job.group in self.brittle]
        self._witnesses: dict[str | None, tuple[int, int]] = {}

    @cached_property
    def hardware(self) -> Hardware:
        return Hardware(self._board)

    @cached_property
    def cohorts(self) -> Cohorts:
        return Cohorts(self.hardware, self._work)

    @cached_property
    def _needs(self) -> dict[str | None, set[int]]:
        """The different sets of nodes that each group's jobs fit on."""
        needs: dict[str | None, set[int]] = {}
        if self._work.as_given or self._blocked:
            for job in (*self.cohorts.examples.values(), *self._blocked):
                # One node starts no wide job, and two that each kept one might never start.
                if job.nodes == 1 or job.group in self.brittle:
                    needs.setdefault(job.group, set()).add(self.hardware.fitting(job))
        return needs

    def is_last(self, node: int, group: str | None) -> bool:
        """Whether a job of the group fits on this node and on no other member."""
        if group is None or group not in self._needs:
            return False
        bit = 1 << node
        others = self._board.members[group] & ~bit
        # One member for each need vouches for the rest, for as long as all of them stay.
        witnesses, unmet = self._witnesses.get(group, (-1, 0))
        if witnesses & others != witnesses:
            witnesses = unmet = 0
            for nodes in self._needs[group]:
                remaining = nodes & others
                witnesses |= remaining & -remaining
                unmet |= 0 if remaining else nodes
            self._witnesses[group] = witnesses, unmet
        return bool(unmet & bit) and self.is_needed(bit, group)

    def is_needed(self, nodes: int, group: str | None) -> bool:
        """Whether a job of the group fits on one of these nodes and on no other member."""
        others = self._board.members[group] & ~nodes
        return any(not fits & others and fits & nodes for fits in self._needs.get(group, ()))

    def dependant(self, node: int, group: str) -> Job:
        """The first of the jobs for which this node `is_last`."""
        bit = 1 << node
        members, fitting = self._board.members[group] | bit, self.hardware.fitting
        jobs = (job for job in self._work.as_given + self._blocked if job.group == group)
        needy = (job for job in jobs if fitting(job) & members == bit)
        return min(needy, key=lambda job: (len(job.id), job.id))

    def choose(self, group: str, reluctance: Callable[[int], tuple[object, ...]]) -> int:
        """Members that leave every job a node if they stay: those that would leave last anyway."""
        members = self._board.members[group] & self._board.eligible[group]
        chosen = 0
        wanted = {nodes & members for nodes in self._needs.get(group, ())} - {0}
        for nodes in sorted(wanted, key=lambda nodes: (nodes.bit_count(), nodes)):
            if not nodes & (chosen | self._board.pinned):
                chosen |= 1 << max(each(nodes), key=reluctance)
        return chosen
