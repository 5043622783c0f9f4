"""What the fleet is doing, as text, JSON or Markdown. `report.pages` has it as HTML."""

from reconciler.model.overview import Overview
from reconciler.report.screen import PLAIN, Screen


def render(overview: Overview, format: str, *, screen: Screen = PLAIN) -> str:
    if format == "json":
        from reconciler.report.status.document import render_json

        return render_json(overview)
    from reconciler.report.status.text import render_markdown, render_text

    return render_markdown(overview) if format == "markdown" else render_text(overview, screen)
