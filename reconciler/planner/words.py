"""Numbers, as a reason spells them."""

from reconciler.model.policy import Amount


def duration(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size):,} {unit}"
    return f"{round(seconds)} s"


def must_start(due: float) -> str:
    """`due` is a job's latest start, in seconds from now."""
    return (
        f"must start within {duration(due)}"
        if due >= 0
        else f"should have started {duration(-due)} ago"
    )


def spelled(amount: Amount) -> str:
    if amount.unit == "rest":
        return "the rest"
    return f"{float(amount.value):g}{'%' if amount.unit == 'percent' else ''}"


def whereabouts(group: str | None) -> str:
    return f"in {group}" if group else "spare"
