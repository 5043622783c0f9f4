"""A policy, checked and with its host patterns resolved to node names."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import field
from datetime import datetime, time
from fractions import Fraction
from typing import TYPE_CHECKING, Literal

from reconciler.model.frozen import frozen
from reconciler.model.power import Power
from reconciler.model.scale import Scale
from reconciler.model.snapshot import MOVE_S, MoveTime
from reconciler.model.specs import DemandCommand, DemandFile, DriverSpec, PluginRef
from reconciler.model.steps import POWER_OFF, SiteStep

if TYPE_CHECKING:
    from reconciler.model.algorithm import Algorithm
    from reconciler.model.plan import Move

GUARDS = ("in_flight", "max_change", "max_unknown", "max_failures", "per_hour", "min_stay")
LIFTABLE = (*GUARDS, "backoff", "orphans")
"""What `--allow` takes."""
PLACEMENTS = ("least_disruption", "first_fit", "last_fit", "round_next_fit", "random")


@frozen
class Amount:
    """A percentage (60% is 60), a count, or the rest."""

    unit: Literal["percent", "count", "rest"]
    value: Fraction = Fraction(0)

    def of(self, total: int) -> Fraction:
        """A percentage or a count, as a number of nodes."""
        return self.value * total / 100 if self.unit == "percent" else self.value

    def at_least_one(self, total: int) -> int:
        return max(1, int(self.of(total)))


@frozen
class Bound:
    """A group's `min` and `max` among the nodes that match one pattern."""

    pattern: str
    nodes: frozenset[str]
    min: int = 0
    max: int | None = None

    @property
    def where(self) -> str:
        """What follows its number in a message."""
        return "" if self.pattern == "all" else f" in {self.pattern}"


@frozen
class Lifetime:
    seconds: float | None = None
    jobs: int | None = None


@frozen
class Loans:
    """The terms on which a group lends the nodes that it owns."""

    to: frozenset[str] | None = None
    """None is every group."""
    max: Amount = Amount("percent", Fraction(100))
    after_s: float = 300
    recall_s: float | None = None
    """A lent node is back within this time. None promises nothing."""
    recall_line: int | None = field(default=None, compare=False, repr=False)


@frozen
class Group:
    name: str
    driver: DriverSpec
    nodes: frozenset[str]
    """Who may join: always within the fleet."""
    min: int = 0
    max: int | None = None
    bounds: tuple[Bound, ...] = ()
    """Bounds on patterns other than `all`."""
    sla_s: float = 24 * 3600
    lifetime: Lifetime | None = None
    idle_timeout_s: float | None = None
    regions: tuple[str, ...] = ()
    """In order of preference. Empty is every region."""
    exclusive: bool = False
    requeue: bool = False
    """`preempt: requeue`: its running work is requeued, not awaited, when a node is preempted."""
    demand: DemandCommand | DemandFile | None = None
    scale: Scale | None = None
    intermittent: bool = False
    """Its hosts are often off."""
    headroom: Amount | None = None
    """Free capacity: a number of nodes, or a percentage of what it uses."""
    owns: frozenset[str] = frozenset()
    """Within `nodes`. No two groups own one node, and no schedule changes this."""
    loans: Loans = Loans()
    drain_timeout_s: float | None = None
    """Work that keeps a node from leaving for this long is requeued or stopped."""
    move_s: float | None = None
    """How long a node takes to join it. None is as measured."""
    on_join: tuple[SiteStep, ...] = ()
    on_leave: tuple[SiteStep, ...] = ()
    health: SiteStep | None = None
    """None also where its driver `checks_health`."""

    @property
    def system(self) -> tuple[str, ...] | None:
        """Groups of one system can pass a node among themselves while its work runs on."""
        return self.driver.system

    @property
    def stops_at_once(self) -> bool:
        """A busy member can leave without being waited for."""
        return self.driver.stops_at_once

    @property
    def minds_idleness(self) -> bool:
        """How long a member has been idle can decide whether it stays."""
        return self.idle_timeout_s is not None or bool(self.most_lent and self.loans.after_s)

    @property
    def most_lent(self) -> int:
        return min(len(self.owns), int(self.loans.max.of(len(self.owns))))

    def move_time(self, measured: Iterable[MoveTime]) -> float:
        if self.move_s is not None:
            return self.move_s
        return next((each.seconds for each in measured if each.group == self.name), MOVE_S)

    def longest_job_s(self, borrower: str | None) -> int | None:
        """The time limit on a node of its own in that group, if the group's scheduler backfills."""
        if borrower in (None, self.name) or self.loans.recall_s is None:
            return None
        return int(self.loans.recall_s)

    def may_time_out(self, groups: Iterable["Group"]) -> bool:
        """Whether its work may be stopped, for its `drain_timeout` or for a `recall`."""
        promises = (one for one in groups if one.loans.recall_s is not None and one.lends_to(self))
        return self.drain_timeout_s is not None or (not self.driver.backfills and any(promises))

    def lends_to(self, borrower: "Group") -> bool:
        named = self.loans.to is None or borrower.name in self.loans.to
        if not (named and self.most_lent) or borrower.name == self.name:
            return False
        return not self.owns.isdisjoint(borrower.nodes)


@frozen
class Pool:
    name: str
    share: Amount
    algorithm: str
    """`static`, `deadline`, `fair_share`, `weighted`, or a plugin's name."""
    groups: tuple[str, ...]
    nodes: frozenset[str]
    split: Mapping[str, Amount] = field(default_factory=dict)
    lend: bool = True
    options: Mapping[str, object] = field(default_factory=dict)
    """A built-in algorithm's options as given, with durations in seconds."""
    plugin: PluginRef | None = None
    decide: "Algorithm | None" = field(default=None, compare=False, repr=False)
    """The plugin itself, once it has been loaded."""

    @property
    def follows_demand(self) -> bool:
        return self.algorithm != "static"


@frozen
class Region:
    name: str
    nodes: frozenset[str]
    budget: float | None = None
    cost: Mapping[str, float] = field(default_factory=dict)
    """What one node costs in each group. 1 where not given."""


@frozen
class Placement:
    algorithm: str = "least_disruption"
    target_load: float = 1.0
    preempt_above: float = 0.9
    seed: int = 0


@frozen
class Guards:
    """None is a guard that is off."""

    in_flight: Amount | None = Amount("percent", Fraction(10))
    max_change: Amount | None = Amount("percent", Fraction(50))
    max_unknown: Amount | None = Amount("percent", Fraction(10))
    max_failures: int | None = 3
    per_hour: int | None = None
    min_stay: float | None = 120
    """In seconds."""


@frozen
class Weekly:
    """Opens on each of `days` (Monday is 0), and closes the next day if `end` <= `start`."""

    days: frozenset[int]
    start: time
    end: time
    timezone: str


@frozen
class Dated:
    start: datetime
    end: datetime


@frozen
class Schedule:
    """Complete pools and groups, with this schedule's changes merged in."""

    name: str
    when: Weekly | Dated
    pools: Mapping[str, Pool]
    groups: Mapping[str, Group]
    prepare_s: float = 0
    """How early the fleet may start getting ready for its opening, and for its end."""


@frozen
class Maintenance:
    name: str
    nodes: frozenset[str]
    steps: tuple[SiteStep, ...]
    done_when: SiteStep | None
    at_once: Amount


@frozen
class StateLocation:
    """None is the default: the first Slurm controller, and a path named after its cluster."""

    host: str | None = None
    path: str | None = None


@frozen
class Notify:
    webhook_env: str
    """The environment variable that holds the URL, which is a secret."""
    stuck_after_s: float = 1800


@frozen
class Policy:
    groups: Mapping[str, Group]
    pools: Mapping[str, Pool]
    placement: Placement = Placement()
    guards: Guards = Guards()
    regions: Mapping[str, Region] = field(default_factory=dict)
    licenses: Mapping[str, int] = field(default_factory=dict)
    schedules: tuple[Schedule, ...] = ()
    state: StateLocation = StateLocation()
    notify: Notify | None = None
    source: str = ""
    digest: str = ""
    """Changes with the meaning of the policy or its templates, but not with comments or layout."""
    maintenance: tuple[Maintenance, ...] = ()
    power: Power | None = None
    has_steps: bool = False
    """Whether there are any `site_steps`."""

    @property
    def group_variants(self) -> tuple[Mapping[str, Group], ...]:
        """The groups as written, and as each schedule has them."""
        return self.groups, *(schedule.groups for schedule in self.schedules)

    @property
    def pool_variants(self) -> tuple[Mapping[str, Pool], ...]:
        """The pools as written, and as each schedule has them."""
        return self.pools, *(schedule.pools for schedule in self.schedules)

    def owners(self) -> dict[str, str]:
        """The group that owns each node that has an owner."""
        return {node: name for name, group in self.groups.items() for node in group.owns}

    @property
    def intermittent(self) -> frozenset[str]:
        """The nodes that are often off."""
        return frozenset[str]().union(*(g.nodes for g in self.groups.values() if g.intermittent))

    @property
    def scales(self) -> dict[str, Scale]:
        return {name: group.scale for name, group in self.groups.items() if group.scale}

    def site_steps(self) -> Iterator[tuple[SiteStep, frozenset[str]]]:
        """Each with the nodes that it may run on."""
        for group in self.groups.values():
            steps = (*group.on_join, *group.on_leave, group.health)
            yield from ((step, group.nodes) for step in steps if step)
        for work in self.maintenance:
            yield from ((step, work.nodes) for step in (*work.steps, work.done_when) if step)
        if self.power:
            yield POWER_OFF.step, self.power.nodes

    def stops_work(self, move: "Move") -> bool:
        """Whether the node's work is stopped for this move, with no wait."""
        source = self.groups.get(move.source or "")
        return (
            bool(source and source.stops_at_once) and move.busy and move.drains and not move.stays
        )

    def takes_steps(self, source: str | None, destination: str | None) -> bool:
        left, joined = self.groups.get(source or ""), self.groups.get(destination or "")
        steps = (left and left.on_leave) or (joined and (joined.on_join or joined.health))
        return bool(steps) and source != destination

    def hands_over(
        self, source: str | None, destination: str | None, exclusive: Collection[str]
    ) -> bool:
        """Whether a node can make this move with no drain, while its work runs on.

        `exclusive` is the snapshot's. None is spare.
        """
        ends = [self.groups[name] for name in (source, destination) if name is not None]
        if destination in exclusive or any(end.exclusive or not end.system for end in ends):
            return False
        if self.has_steps and self.takes_steps(source, destination):
            return False
        return len({end.system for end in ends}) <= 1
