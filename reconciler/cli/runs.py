"""Showing, confirming and applying a plan: shared by `reconcile`, `node` and `undo`."""

import os
import sys
from contextlib import closing
from typing import TYPE_CHECKING, NoReturn

import click

from reconciler.api.connection import Connection
from reconciler.cli.options import Options
from reconciler.model.errors import InputError, Mistake
from reconciler.model.frozen import frozen
from reconciler.model.plan import Plan
from reconciler.model.run import Run
from reconciler.report.screen import PLAIN, Screen

if TYPE_CHECKING:
    from reconciler.api.requests import Change


@frozen
class How:
    """The values of `apply_options`."""

    dry_run: bool
    yes: bool
    wait: float | None
    allow: tuple[str, ...]


def need_consent(yes: bool) -> None:
    if not yes and not sys.stdin.isatty():
        advice = "there is no terminal to ask on. Pass --yes to apply, or --dry-run to look."
        raise InputError(Mistake("reconcile", None, advice))


def carry_out(options: Options, connection: Connection, change: "Change", how: How) -> NoReturn:
    if not how.dry_run:
        need_consent(how.yes)
        apply(options, connection, change, how)
    run = connection.preview(change, allow=how.allow)
    click.echo(rendered(run, options))
    leave(run, strict=False)


def apply(
    options: Options, connection: Connection, change: "Change", how: How, limit: str | None = None
) -> NoReturn:
    from reconciler.cli.terminal import Bar, Stop, ask

    as_text, stop, yes = options.format == "text", Stop(), how.yes
    shown: Plan | None = None

    def confirm(plan: Plan) -> bool:
        from reconciler.report.plan import render_proposal

        nonlocal shown
        bar.close()
        if as_text or not yes:
            click.echo(render_proposal(plan, screen=screen()), err=not as_text)
            shown = plan if as_text else None
        if not (yes or ask("Apply?")):
            return False
        stop.listen()
        return True

    with closing(Bar(not options.verbose)) as bar:
        bar("reading the cluster", 0, 0)
        run = connection.apply(
            change,
            limit=limit,
            allow=how.allow,
            wait_s=how.wait or 0,
            confirm=confirm,
            stopping=stop,
            progress=bar,
        )
    if shown and run.applied:
        from reconciler.report.plan import render_outcomes

        click.echo(render_outcomes(run, shown, screen=screen()))
    elif shown and run.plan.groups:
        click.echo("Nothing was changed.")
    else:
        click.echo(rendered(run, options))
    leave(run, strict=how.wait is not None or stop())


def rendered(run: Run, options: Options) -> str:
    from reconciler.report.plan import render

    return render(run, options.format, screen=screen())


def leave(run: Run, *, strict: bool) -> NoReturn:
    """`strict` is for --check and --wait, where only a converged cluster will do."""
    codes = {"converged": 0, "failed": 1, "refused": 3}
    sys.exit(codes.get(run.status, 4 if strict else 0))


def screen() -> Screen:
    if not sys.stdout.isatty():
        return PLAIN
    return Screen(not os.environ.get("NO_COLOR"), *os.get_terminal_size())
