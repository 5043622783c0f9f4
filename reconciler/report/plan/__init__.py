"""A plan, and what came of it, as text, JSON or Markdown."""

from reconciler.model.run import Run
from reconciler.report.plan.markdown import render_markdown
from reconciler.report.plan.text import render_outcomes, render_proposal, render_text
from reconciler.report.screen import PLAIN, Screen

__all__ = ["render", "render_outcomes", "render_proposal"]


def render(run: Run, format: str, *, screen: Screen = PLAIN) -> str:
    if format == "json":
        from reconciler.documents.plans import dump_run

        return dump_run(run).decode().rstrip()
    return render_markdown(run) if format == "markdown" else render_text(run, screen=screen)
