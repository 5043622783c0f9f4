"""What a policy says about a group's driver, and about where demand comes from."""

from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import ClassVar, Self

from reconciler.model.frozen import frozen


@frozen
class Template:
    """Jinja source, with the file and line to name when it is wrong."""

    text: str
    source: str
    line: int = 1


@frozen
class PluginRef:
    """A file or folder, or else the name of an entry point."""

    name: str
    path: Path | None
    options: Mapping[str, object] = field(default_factory=dict, repr=False)
    """These may be secret: never store or print them."""
    choose: str | None = None
    """Which resource-control plugin to take, where `path` holds several."""
    source: str = ""
    line: int | None = None
    timeout_s: float = 60
    option_lines: Mapping[str, int] = field(default_factory=dict, compare=False, repr=False)


class DriverSpec:
    """One group's driver, as the rest of the program knows it. See `drivers/descriptor.py`."""

    __slots__ = ()

    kind: ClassVar[str] = ""
    """Its name in a policy. It is only ever shown."""
    default_min: ClassVar[int] = 0
    has_queue: ClassVar[bool] = True
    """Its driver lists the jobs, so that the group needs no `demand`."""
    can_consolidate: ClassVar[bool] = False
    """It has the key `consolidate`."""
    has_posix_shell: ClassVar[bool] = True
    backfills: ClassVar[bool] = False
    """Its scheduler can be told to start only the jobs that will end in time."""
    survives_reboot: ClassVar[bool] = True
    """A member is sure to be one still, after it has been off."""
    checks_health: ClassVar[bool] = False
    """Its `add` runs the group's `health` itself, just before the node can take work."""

    @property
    def identity(self) -> str:
        """What the group is in its system. The state keeps it, to notice a change."""
        return self.kind

    @property
    def system(self) -> tuple[str, ...] | None:
        """The controllers of a scheduler whose groups can pass on a node while its work runs on.

        Such a scheduler lists a node that it has lent, and its first controller keeps the state.
        """
        return None

    @property
    def logins(self) -> tuple[str, ...]:
        """The hosts that run commands on behalf of its nodes."""
        return ()

    @property
    def runs_on_nodes(self) -> bool:
        """Whether it logs in to the nodes themselves."""
        return False

    @property
    def stops_at_once(self) -> bool:
        """A busy member can leave without being waited for."""
        return False

    @property
    def consolidates(self) -> bool:
        """Its driver moves a leaving member's services to the members that stay."""
        return False

    @property
    def hides_pauses(self) -> bool:
        """A member that takes no new work looks like any other."""
        return False

    @property
    def templates(self) -> tuple[Template, ...]:
        """Those that are rendered for each node."""
        return ()

    @property
    def queue_name(self) -> str | None:
        """What its scheduler's job history calls the group."""
        return None

    @property
    def plugin(self) -> PluginRef | None:
        return None

    def cant_return_within(self, recall_s: float) -> str:
        """Why it can't promise to give back a borrowed node in this time. Empty if it can."""
        return ""

    def clashes_with(self, other: Self, *, share_nodes: bool) -> bool:
        """For a group of the same identity: whether a member of one would look like one of both."""
        return False


@frozen
class DemandCommand:
    host: str
    command: Template
    timeout_s: float = 60


@frozen
class DemandFile:
    path: Path
