"""What `reconcile doctor` says of a service on any platform."""

from collections.abc import Iterator, Sequence

from reconciler.drivers.interface import Sighting
from reconciler.model.finding import Finding


def diagnose(group: str, subject: str, seen: Sighting, faults: Sequence[str]) -> Iterator[Finding]:
    for fault in faults:
        yield Finding("error", group, fault, f"Mend it, or leave these nodes out of {group}.")
    if seen.asleep:
        yield Finding("warning", group, seen.unknown, "Run this again while it is on.")
    elif seen.unknown and not faults:
        yield Finding("error", group, seen.unknown, "Until it can be read, the node is not moved.")
    if seen.held:
        yield Finding("warning", group, seen.held, "The node is held until that changes.")
    for bar in seen.barred:
        if bar.reason not in faults:
            yield Finding("warning", group, bar.reason, f"Until it passes, it can't join {group}.")
    if not (seen.unknown or faults):
        yield Finding("ok", group, f"{subject} can be read")
