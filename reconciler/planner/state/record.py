"""What the passes have found on their way, for the plan and for `explain`."""

from dataclasses import dataclass, field

from reconciler.model.plan import Move
from reconciler.model.snapshot import Job, Problem, Stuck
from reconciler.planner.state.nodeset import Rejections


@dataclass
class Record:
    stuck: list[Stuck] = field(default_factory=list)
    stuck_jobs: list[tuple[Job, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    undecided: set[str] = field(default_factory=set)
    """Groups of the pools that could not decide."""
    recalled: dict[int, str | None] = field(default_factory=dict)
    """Nodes that must leave their group whatever it needs, each with its home."""
    postponed: list[Move] = field(default_factory=list)
    """What the targets would have had the recalled nodes do, and maintenance that must wait."""
    repairs: dict[str, Move] = field(default_factory=dict)
    """Maintenance and steps, by node. Each takes the place of any other repair."""
    unschedulable: dict[int, str] = field(default_factory=dict)
    """The job shapes that no node would help now, and why."""
    no_room: set[int] = field(default_factory=set)
    """Those of them that their scheduler refuses an idle member."""
    turned_down: dict[str, Rejections] = field(default_factory=dict)
    """By group, what a limit or a rule has refused it. It isn't asked for again."""
    rejections: dict[int, Rejections] = field(default_factory=dict)
    """By job shape, why its last searches found no node."""
    remarks: dict[int, dict[str, None]] = field(default_factory=dict)
    """By job shape, what held it back other than a want of nodes."""
    own_starts: dict[int, float] = field(default_factory=dict)
    """By rank, in how many seconds a job should start that waits for its group's own nodes."""
    headroom: dict[str, str] = field(default_factory=dict)
    """By group, what it uses and what that leaves free."""
    scales: dict[str, str] = field(default_factory=dict)
    """By group, what its `scale` wants, and why it has any other number."""
    _last: Rejections = field(default_factory=dict)

    def reject(self, shape: int, rejections: Rejections) -> None:
        before = self.rejections.get(shape)
        rejections = before | rejections if before else rejections
        # Shape after shape finds the same, and they share one record of it.
        if rejections is not self._last and [*rejections.items()] != [*self._last.items()]:
            self._last = rejections
        self.rejections[shape] = self._last

    def remark(self, shape: int, sentence: str) -> None:
        self.remarks.setdefault(shape, {})[sentence] = None
