"""The interface of an algorithm plugin: a view of one pool in, a number for each group out."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from reconciler.model.frozen import frozen
from reconciler.model.snapshot import Job, NodeState

DEFAULT_REGION = "default"
"""The one region of a policy that names none. Its budget is the pool's size."""


@frozen
class GroupView:
    name: str
    current: int
    min: int
    max: int | None
    regions: tuple[str, ...]
    """Where it may have nodes, in order of preference."""


@frozen
class RegionView:
    name: str
    nodes: frozenset[str]
    budget: float
    cost: Mapping[str, float]
    """What one node costs in each group that may be here."""


@frozen
class LicenseView:
    name: str
    seats: int
    elsewhere: int


@frozen
class PoolView:
    name: str
    time: datetime
    size: int
    """How many nodes the pool may give out."""
    groups: Mapping[str, GroupView]
    regions: Mapping[str, RegionView]
    licenses: Mapping[str, LicenseView]
    nodes: Sequence[NodeState]
    jobs: Sequence[Job]


Counts = Mapping[str, int | Mapping[str, int]]
"""For each group a number of nodes, or a number for each region."""

Algorithm = Callable[[PoolView], Counts]
"""Raises FailedError when it can't answer. Nothing that depends on the answer then moves."""
