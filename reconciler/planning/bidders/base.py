"""What the rounds of demand ask of a pool."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from reconciler.balance.deadline import Urgency
from reconciler.balance.veto import Veto
from reconciler.model.frozen import frozen
from reconciler.model.policy import Policy, Pool
from reconciler.model.snapshot import Job, NodeState
from reconciler.placement.account import Account
from reconciler.placement.board import Why
from reconciler.placement.gatherings import Gatherings
from reconciler.placement.licenses import Licenses
from reconciler.placement.market import Market
from reconciler.planning.quotas import NodeSet


@frozen
class Scene:
    """What every pool of one plan works with."""

    policy: Policy
    market: Market
    gatherings: Gatherings
    urgency: Urgency
    licenses: Licenses
    uncounted: list[NodeState]
    sets: list[NodeSet]


class Bidder(ABC):
    turn: ClassVar[int]
    """Pools that count nodes go first. Fair share, which counts what others grant, goes last."""
    counts_nodes: ClassVar[bool] = False
    """It answers in numbers of nodes, and not job by job."""

    def __init__(self, pool: Pool, nodeset: NodeSet, scene: Scene, prepaid: dict[str, int]) -> None:
        self.pool = pool
        self.size = nodeset.division.sizes[pool.name]
        self.account = Account(
            scene.market, scene.gatherings, nodeset.quotas.nodes, pool.groups, self._why, prepaid
        )
        self._scene = scene
        self._division = nodeset.division

    @abstractmethod
    def serve(self, *, borrowing: bool) -> None:
        """Find idle nodes."""

    @abstractmethod
    def preempt(self, vetoes: Sequence[Veto]) -> None:
        """Find busy ones."""

    @abstractmethod
    def about_group(self, group: str) -> str:
        """A sentence for `explain`."""

    def about_job(self, ticket: int) -> str:
        return f"Pool {self.pool.name}: {self.about_group(self.account.jobs[ticket].group)}"

    @abstractmethod
    def _why(self, group: str, job: Job | None) -> Why: ...
