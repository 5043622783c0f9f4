"""Reading the state, and making up for an older release, a wrong clock or its loss."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from hashlib import sha256

from msgspec.structs import replace

from reconciler.documents.journal import QUARANTINE, Entry, Stepped
from reconciler.documents.state import Halt, Removal, State, Transit, parse_state
from reconciler.engine.cluster import Cluster
from reconciler.engine.node_status import UNTIL_ADDED
from reconciler.engine.state_writer import BACKOFF
from reconciler.engine.store import STATE
from reconciler.model.snapshot import Lease


def read_state(stored: bytes | None, cluster: Cluster) -> State:
    store = cluster.store
    state = parse_state(stored, store.where(STATE) if store else "")
    if state.fleet is None:
        # The place gives the same name again if the state is lost, and the state if it is moved.
        state.fleet = sha256((store.place if store else "").encode()).hexdigest()[:8]
        for record in state.nodes.values():
            record.inherited = record.drained or record.transit is not None
    if stored is None and store:
        from reconciler.engine.history import entries

        runs = list(entries(store))
        for node, removal in _removals(runs).items():
            state.record(node).removal = removal
        for node, group in _paused_by_us(runs, cluster):
            reason = f"we paused it in {group} for a move, and then the state was lost"
            state.record(node).halt = Halt(reason, group, lost=True)
    _forget_the_future(state, cluster.clock.time)
    return state


def own_lost_pauses(state: State, nodes: Iterable[str], now: datetime) -> None:
    """Whoever adds such a node by hand vouches that the pause is still only ours."""
    for name in nodes:
        record = state.nodes.get(name)
        if record and record.halt and record.halt.lost and record.halt.group:
            record.transit = Transit(record.halt.group, record.halt.group, now)


def _removals(newest_first: Sequence[Entry]) -> dict[str, Removal | None]:
    """Outside Slurm, a node that was taken out looks like any spare one."""
    found: dict[str, Removal | None] = {}
    reason = f"quarantined before the state was lost; {UNTIL_ADDED}"
    for entry in reversed(newest_first):
        found |= entry.began.removals
        for step in entry.actions:
            if isinstance(step, Stepped) and step.step == QUARANTINE:
                found |= dict.fromkeys(step.nodes, Removal(reason, None, step.time))
    return found


def _paused_by_us(newest_first: Sequence[Entry], cluster: Cluster) -> set[tuple[str, str]]:
    """A worker's pause bears no name, so only the journal can say that it is ours."""
    traceless = {name for each in cluster.drivers if not each.shows_drains for name in each.groups}
    last: dict[tuple[str, str], str] = {}
    for entry in newest_first:
        steps = (action for action in reversed(entry.actions) if isinstance(action, Stepped))
        for step in steps:
            for group in traceless.intersection(step.groups):
                for node in step.nodes:
                    last.setdefault((node, group), step.step)
    return {pair for pair, step in last.items() if step == "drain" and pair[0] in cluster.fleet}


def _forget_the_future(state: State, now: datetime) -> None:
    """A run with a fast clock must not keep nodes in `min_stay` for hours."""
    state.recent = [replace(burst, time=min(burst.time, now)) for burst in state.recent]
    for record in state.nodes.values():
        if record.since and record.since > now:
            if lease := record.lease:
                record.lease = Lease(lease.user, lease.until - (record.since - now))
            record.since = now
        record.idle_since = record.idle_since and min(record.idle_since, now)
        record.absent_since = record.absent_since and min(record.absent_since, now)
        for setback in record.setbacks:
            setback.until = min(setback.until, now + BACKOFF)
