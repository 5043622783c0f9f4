"""The status as JSON, which leaves nothing out."""

from collections.abc import Iterable
from typing import Any

import msgspec

from reconciler.model.alerts import Alert
from reconciler.model.overview import Overview

_KEYS = {"source": "from", "destination": "to"}


def render_json(overview: Overview) -> str:
    def of_kind(*kinds: str) -> list[dict[str, Any]]:
        return _alerts(alert for alert in overview.alerts if alert.kind in kinds)

    moves = msgspec.to_builtins(overview.moves)
    document = {
        "version": 1,
        "time": overview.time,
        "status": overview.status,
        "groups": overview.groups,
        "spare": overview.spare,
        "loans": overview.loans,
        "moves": [{_KEYS.get(key, key): value for key, value in m.items()} for m in moves],
        "maintenance": overview.maintenance,
        "stuck": of_kind("stuck", "quarantined"),
        "failed": of_kind("failed"),
        "refused": of_kind("refused"),
        "schedule": overview.schedule,
        "frozen": overview.frozen,
        "simulated": overview.simulated,
    }
    return msgspec.json.format(msgspec.json.encode(document)).decode()


def _alerts(alerts: Iterable[Alert]) -> list[dict[str, Any]]:
    return [
        {"subject": each.subject, "reason": each.reason, "kind": each.kind, "since": each.since}
        for each in alerts
    ]
