"""Showing, confirming and applying a plan: shared by `reconcile` and `reconcile node`."""

import os
import sys
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NoReturn

import click

from reconciler.cli.options import Options
from reconciler.cli.site import Site
from reconciler.model.errors import FailedError, InputError, Mistake, RefusedError
from reconciler.model.plan import Plan, Refusal
from reconciler.model.policy import GUARDS
from reconciler.model.run import Run
from reconciler.model.snapshot import Problem
from reconciler.report.screen import PLAIN, Screen

if TYPE_CHECKING:
    from reconciler.engine.cluster import Cluster
    from reconciler.engine.run import Request


def allowing(site: Site, allow: Collection[str]) -> Site:
    """The site with some of its policy's guards lifted."""
    lifted = {name: None for name in GUARDS if name in allow}
    return replace(site, policy=replace(site.policy, guards=replace(site.policy.guards, **lifted)))


def need_consent(yes: bool) -> None:
    if not yes and not sys.stdin.isatty():
        advice = "there is no terminal to ask on. Pass --yes to apply, or --dry-run to look."
        raise InputError(Mistake("reconcile", None, advice))


def attempt(work: Callable[[], Run], site: Site) -> Run:
    """A run that stops before it has a plan is still a result, in every format."""
    try:
        return work()
    except FailedError as error:
        return failure(str(error), site)
    except RefusedError as error:
        return Run(replace(_no_plan(site), refusals=(Refusal(error.guard, str(error)),)))


def failure(message: str, site: Site) -> Run:
    return Run(replace(_no_plan(site), problems=(Problem(message),)))


def _no_plan(site: Site) -> Plan:
    return Plan(datetime.now(UTC), {}, simulated=site.inventory.simulated)


def apply(
    options: Options,
    site: Site,
    cluster: "Cluster",
    request: "Request",
    *,
    yes: bool,
    wait_s: float | None,
) -> NoReturn:
    from reconciler.cli.edits import edited
    from reconciler.cli.origin import origin
    from reconciler.cli.terminal import Bar, Stop, ask
    from reconciler.engine.apply import Pace
    from reconciler.engine.run import converge

    as_text, stop = options.format == "text", Stop()
    shown: Plan | None = None

    def confirm(plan: Plan) -> bool:
        from reconciler.report.plan import render_proposal

        nonlocal shown
        bar.close()
        if as_text or not yes:
            click.echo(render_proposal(plan, screen=_screen()), err=not as_text)
            shown = plan if as_text else None
        if not (yes or ask("Apply?")):
            return False
        stop.listen()
        return True

    with closing(Bar(not options.verbose)) as bar:
        bar("reading the cluster", 0, 0)
        pace = Pace(wait_s or 0, stop, bar, lambda: edited(options, site))
        who = origin(site.policy.source)
        run = attempt(lambda: converge(cluster, request, who, pace, confirm), site)
    if shown and run.applied:
        from reconciler.report.plan import render_outcomes

        click.echo(render_outcomes(run, shown, screen=_screen()))
    elif shown and run.plan.groups:
        click.echo("Nothing was changed.")
    else:
        click.echo(rendered(run, options))
    leave(run, strict=wait_s is not None or stop())


def rendered(run: Run, options: Options) -> str:
    from reconciler.report.plan import render

    return render(run, options.format, screen=_screen())


def leave(run: Run, *, strict: bool) -> NoReturn:
    """`strict` is for --check and --wait, where only a converged cluster will do."""
    codes = {"converged": 0, "failed": 1, "refused": 3}
    sys.exit(codes.get(run.status, 4 if strict else 0))


def _screen() -> Screen:
    if not sys.stdout.isatty():
        return PLAIN
    return Screen(not os.environ.get("NO_COLOR"), os.get_terminal_size().columns)
