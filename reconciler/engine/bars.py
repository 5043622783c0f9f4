"""Why a node can't go to a group for now."""

from collections.abc import Iterator
from datetime import datetime

from reconciler.documents.state import NodeRecord, State
from reconciler.lifecycle import View
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Bar


def from_groups(
    view: View, record: NodeRecord, group: str | None, state: State, policy: Policy, now: datetime
) -> Iterator[Bar]:
    for driver, sighting in view.items():
        yield from sighting.barred
        if sighting.anchored:
            others = policy.groups.keys() - driver.groups.keys() - {group}
            yield from (Bar(other, sighting.anchored) for other in sorted(others))
    bad = state.bad_files.get(group or "")
    if bad and bad.policy == policy.digest and any(each.stale for each in view.values()):
        yield Bar(
            group,
            f"{bad.node} did not come back with these files ({bad.error}); "
            "mend them, or use --allow backoff",
        )
    for setback in record.setbacks:
        if setback.until > now and setback.policy == policy.digest:
            yield Bar(
                setback.group,
                f"the last try failed ({setback.error}); not tried again before "
                f"{setback.until:%H:%M} UTC, unless with --allow backoff",
                setback.until,
            )


def from_steps(
    view: View, group: str | None, policy: Policy, *, may_go_off: bool
) -> tuple[Bar, ...]:
    """What keeps a node from being lent, such as power saving, would upset its steps too."""
    if not policy.has_steps:
        return ()
    places = [name for name in policy.groups if policy.takes_steps(group, name)]
    places += [group] if group and policy.maintenance else []
    anchors = [(driver, seen.anchored) for driver, seen in view.items() if seen.anchored]
    bars = [Bar(name, why) for by, why in anchors for name in places if name in by.groups]
    return (*bars, *(Bar(None, why) for _, why in anchors if may_go_off))
