"""A run's news, as one message for Slack and the webhooks that take its format."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from html import escape

from reconciler.model.alerts import Alert, News
from reconciler.model.words import utc
from reconciler.report.stuck import alert_lines
from reconciler.report.words import clipped, printable

_MOST_LINES = 6
_WIDTH = 280
"""Slack cuts a message in two at 4,000 characters, which would end the block of code."""


def render_news(news: News, fleet: str, time: datetime) -> str:
    """All that others have written is in a block of code, where no markup counts."""
    what = "needs a person" if news.raised else "cleared"
    lines = [
        fleet,
        *_lines(news.raised, ""),
        *_lines(news.cleared, "cleared, was "),
    ]
    block = "\n".join(clipped(_as_text(line), _WIDTH) for line in lines)
    return f"reconcile: {what} ({utc(time)})\n```\n{block}\n```"


def _lines(alerts: Sequence[Alert], prefix: str) -> Iterator[str]:
    lines = [f"{prefix}{kind}: {text}" for kind, text, *_ in alert_lines(alerts)]
    yield from lines[:_MOST_LINES]
    if len(lines) > _MOST_LINES:
        yield f"… and {len(lines) - _MOST_LINES:,} more"


def _as_text(line: str) -> str:
    """Slack obeys <!channel> even in code, and other servers a bare @all."""
    line = re.sub(r"(?<![^\W_])@", "@\u200b", printable(line).replace("`", "'"))
    return escape(line, quote=False)
