"""`reconcile` with no subcommand: plan, and unless it is a dry run, apply."""

from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from reconciler.api.connection import attempt
from reconciler.api.planning import plan
from reconciler.api.site import Site, allowing, inventory_digest
from reconciler.cli.cluster import connect, take_snapshot
from reconciler.cli.flags import Flags, check_usage
from reconciler.cli.options import Options
from reconciler.cli.runs import How, apply, leave, need_consent, rendered
from reconciler.cli.site import load_site
from reconciler.model.run import Run

if TYPE_CHECKING:
    from reconciler.documents.plans import SavedPlan


def reconcile(options: Options, flags: Flags) -> NoReturn:
    check_usage(flags)
    if flags.watch:
        from reconciler.cli.watch import watch

        watch(options, flags, flags.watch)
    site = load_site(options)
    if not flags.looks_only:
        need_consent(flags.yes)
        how = How(False, flags.yes, flags.wait, flags.allow)
        with connect(options, site) as connection:
            apply(options, connection, _saved(flags), how, flags.limit)
    run = _preview(options, site, flags)
    if flags.out:
        _save(run, site, flags.out)
    click.echo(rendered(run, options))
    leave(run, strict=flags.check)


def _preview(options: Options, site: Site, flags: Flags) -> Run:
    if flags.snapshot:
        seen, lifted = take_snapshot(options, site, flags.snapshot), allowing(site, flags.allow)
        return attempt(lambda: Run(plan(lifted, seen, limit=flags.limit, at=flags.at)), site)
    with connect(options, site) as connection:
        return connection.preview(_saved(flags), limit=flags.limit, allow=flags.allow, at=flags.at)


def _saved(flags: Flags) -> "SavedPlan | None":
    if not flags.plan:
        return None
    from reconciler.documents.plans import load_plan

    return load_plan(flags.plan)


def _save(run: Run, site: Site, path: Path) -> None:
    from reconciler.documents.plans import SavedPlan, dump_plan

    path.write_bytes(dump_plan(SavedPlan(run.plan, site.policy.digest, inventory_digest(site))))
