"""The state file: what one run must leave to the next."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from reconciler.model.alerts import Alert
from reconciler.model.errors import FailedError
from reconciler.model.scale import Low
from reconciler.model.snapshot import Lease, Target
from reconciler.model.steps import Progress

Time = Annotated[datetime, Meta(tz=True)]


class GroupRecord(Struct, omit_defaults=True):
    identity: str
    """The driver, and its partition or service."""
    members: list[str] = []
    knows: list[str] = []
    """Nodes that may not join, but that its scheduler knows and could give work to."""


class Transit(Struct, omit_defaults=True):
    """A move that was begun. It is stored before its first step."""

    source: str | None
    destination: str | None
    since: Time
    intact: bool = False
    """It has been in its destination all along, so no drain there is ours."""
    waiting: bool = False
    """A run came to rest with it still in its source, whose drains don't say who made them."""
    emptied: Time | None = None
    """Since when nothing has held it up."""
    stopped: Time | None = None
    """When its work was first told to stop."""


class Setback(Struct):
    """A move that failed, and is not tried again before `until` under the same policy."""

    group: str | None
    until: Time
    policy: str
    error: str


class Removal(Struct, omit_defaults=True):
    """`reconcile node remove`, or quarantine. It lasts until `reconcile node add`."""

    reason: str
    group: str | None
    quarantined: Time | None = None


class Halt(Struct, omit_defaults=True):
    """A hold that doesn't show on the node, as when someone has disabled its worker.

    It lasts until `reconcile node add`, or until the node is seen at work in `group` again.
    """

    reason: str
    group: str
    """Empty is any."""
    lost: bool = False
    """Nobody meant to hold it: we did something to it that the state doesn't record."""


class NodeRecord(Struct, omit_defaults=True):
    group: str | None = None
    """The group that `since`, `idle_since` and `lease` are about."""
    since: Time | None = None
    idle_since: Time | None = None
    absent_since: Time | None = None
    lease: Lease | None = None
    transit: Transit | None = None
    setbacks: list[Setback] = []
    drained: bool = False
    """We keep it drained in a scheduler, or off, so dropping it from the fleet would strand it."""
    removal: Removal | None = None
    halt: Halt | None = None
    hold: bool = False
    """It had `reconcile_hold` when all of its variables could last be read."""
    inherited: bool = False
    """Release 0.1 drained or cordoned it, and that has yet to give way to a fence."""
    progress: Progress | None = None
    maintained: list[str] = []
    hardware: tuple[int | None, int | None, int | None] | None = None
    """Its CPUs, memory and GPUs, for while it is off."""

    @property
    def is_off(self) -> bool:
        return bool(self.progress and self.progress.is_off)

    @property
    def is_quarantined(self) -> bool:
        return bool(self.removal and self.removal.quarantined)


class BadFiles(Struct):
    """A member did not come back with this policy's files, so no other is restarted with them."""

    policy: str
    node: str
    error: str


class Burst(Struct):
    time: Time
    moves: int


class Sleepers(Struct, omit_defaults=True):
    slow: list[str] = []
    """Hosts that are often off, and that answer later than the others when they are on."""
    lingered: Time | None = None
    """When a run last stayed to find such hosts."""


class State(Struct):
    version: Literal[1]
    groups: dict[str, GroupRecord] = {}
    nodes: dict[str, NodeRecord] = {}
    recent: list[Burst] = []
    """The moves begun in the last hour."""
    bad_files: dict[str, BadFiles] = {}
    cursor: str | None = None
    applied_policy: str | None = None
    applied_targets: list[Target] | UnsetType = UNSET
    fleet: str | None = None
    """The name that our fences bear. Release 0.1 had none."""
    alerts: list[Alert] = []
    lows: dict[str, list[Low]] | UnsetType = UNSET
    """By group, what the cooldown of its `scale` goes by."""
    sleepers: Sleepers | UnsetType = UNSET
    knocked: Time | UnsetType = UNSET
    """When a run last asked whether the nodes that we switched off still are."""
    move_times: dict[str, list[float]] | UnsetType = UNSET
    """By group, the seconds that a node took to join it in each of the last few runs."""

    def record(self, node: str) -> NodeRecord:
        """A node's record, to be changed."""
        return self.nodes.setdefault(node, NodeRecord())

    def possible_members(self, group: str) -> set[str]:
        """Its members, and the nodes that a run which was cut short may have left in it."""
        names = set(self.groups[group].members if group in self.groups else ())
        for name, node in self.nodes.items():
            transit = node.transit
            if node.group == group or (transit and group in (transit.source, transit.destination)):
                names.add(name)
        return names


BLANK = NodeRecord()


def dump_state(state: State) -> bytes:
    nodes = {name: record for name, record in state.nodes.items() if record != BLANK}
    kept = msgspec.structs.replace(state, nodes=nodes, alerts=state.alerts or UNSET)
    return msgspec.json.encode(kept, order="deterministic")


def parse_state(data: bytes | None, source: str) -> State:
    """None is a file that doesn't exist yet."""
    try:
        state = State(version=1) if data is None else msgspec.json.decode(data, type=State)
        if any(each.lease and not each.lease.until.tzinfo for each in state.nodes.values()):
            raise ValueError("a lease's time has no zone")
        if any(not low.since.tzinfo for lows in (state.lows or {}).values() for low in lows):
            raise ValueError("a scale's time has no zone")
        return state
    except (msgspec.DecodeError, ValueError) as error:
        raise FailedError(
            f"{source} is damaged, or was written by a newer reconcile ({error}). Upgrade, restore "
            "it from a backup, or move it away to start again from the live cluster."
        ) from error
