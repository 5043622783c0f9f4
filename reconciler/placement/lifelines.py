"""The nodes that a group keeps for its jobs: the last that one fits on, and what Slurm needs."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from reconciler.model.policy import Group
from reconciler.model.snapshot import Job, NodeState
from reconciler.placement.board import Board
from reconciler.placement.cohorts import Cohorts
from reconciler.placement.hardware import Hardware
from reconciler.placement.listings import Listings
from reconciler.placement.masks import each
from reconciler.placement.work import Work


class Lifelines:
    def __init__(
        self,
        board: Board,
        work: Work,
        groups: Mapping[str, Group],
        uncounted: Sequence[NodeState],
        retiring: Mapping[NodeState, bool],
    ) -> None:
        """`retiring` says of each node whether it leaves its partition too."""
        self._board = board
        self._work = work
        self._groups = groups
        self._aside = sorted((*uncounted, *retiring), key=lambda node: node.name)
        self._unlisted = [node.name for node, leaves in retiring.items() if leaves]
        self._witnesses: dict[str | None, tuple[int, int]] = {}

    @cached_property
    def hardware(self) -> Hardware:
        return Hardware(self._board, self._aside)

    @cached_property
    def cohorts(self) -> Cohorts:
        return Cohorts(self.hardware, self._work)

    @cached_property
    def listings(self) -> Listings:
        work, hardware = self._work, self.hardware
        jobs = [*self.cohorts.examples.values(), *work.blocked]
        jobs += (job for job in work.running if job.requeueable)
        return Listings(self._board, hardware, self._groups, jobs, hardware.named(self._unlisted))

    @cached_property
    def _needs(self) -> dict[str | None, set[int]]:
        """The different sets of nodes that each group's waiting jobs fit on."""
        needs: dict[str | None, set[int]] = {}
        for cohort, job in self.cohorts.examples.items() if self._work.as_given else ():
            # One node starts no wide job, and two that each kept one might never start.
            if job.nodes == 1:
                needs.setdefault(job.group, set()).add(self.cohorts.fitting[cohort])
        return needs

    def keeps(self, node: int, destination: str | None) -> bool:
        """Whether a job is against demand taking the node there."""
        source = self._board.place[node]
        return self.is_last(node, source) or self.listings.strands(node, destination)

    def stranded(self, node: int, destination: str | None) -> str | None:
        """Names a job that Slurm would hold after this move."""
        found = self.listings.dependants(node, destination)
        if not found:
            return None
        # One job stands for its cohort there. Any other may have a lower id.
        examples = {id(job): cohort for cohort, job in self.cohorts.examples.items()}
        partitions = {examples[id(job)]: at for job, at in found if id(job) in examples}
        queue = zip(self._work.as_given, self.cohorts.as_given, strict=True)
        found += ((job, partitions[cohort]) for job, cohort in queue if cohort in partitions)
        job, partition = min(found, key=lambda one: (len(one[0].id), one[0].id, one[1]))
        name = f"job {job.id}{', if requeued,' if job.state == 'running' else ''}"
        if job.nodes == 1:
            return f"{name} fits on no other node of {partition}"
        return f"{name} spans {job.nodes} nodes, and too few others of {partition} fit it"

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
        jobs = (job for job in self._work.as_given if job.group == group and job.nodes == 1)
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
