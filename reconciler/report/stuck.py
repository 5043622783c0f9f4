"""What is stuck, with the subjects of one reason folded together."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from reconciler.model.alerts import Alert
from reconciler.model.snapshot import Stuck
from reconciler.report.jobs import fold_jobs
from reconciler.report.words import folded

_NAMES_WIDTH = 80


def by_reason(stuck: Iterable[Stuck]) -> dict[str, list[str]]:
    subjects: dict[str, list[str]] = {}
    distinct = list(dict.fromkeys(stuck))
    for each, reason in zip(distinct, fold_jobs([(0, e.reason) for e in distinct]), strict=True):
        subjects.setdefault(reason, []).append(each.subject)
    return subjects


def stuck_lines(stuck: Iterable[Stuck]) -> list[str]:
    return [_line(why, subjects) for why, subjects in by_reason(stuck).items()]


def alert_lines(alerts: Sequence[Alert]) -> list[tuple[str, str, datetime | None, int]]:
    """The kind, the words, the earliest time and the size of each set of alike alerts."""
    lines = []
    for kind in dict.fromkeys(alert.kind for alert in alerts):
        some = {alert.subject: alert for alert in alerts if alert.kind == kind}
        stuck = (Stuck(alert.subject, alert.reason) for alert in some.values())
        for why, subjects in by_reason(stuck).items():
            since = min(filter(None, (some[name].since for name in subjects)), default=None)
            lines.append((str(kind), _line(why, subjects), since, len(subjects)))
    return lines


def _line(why: str, subjects: Iterable[str]) -> str:
    who = folded(subjects, _NAMES_WIDTH)
    return why if why.startswith((f"{who} ", f"{who}:", f"Job {who} ")) else f"{who}: {why}"
