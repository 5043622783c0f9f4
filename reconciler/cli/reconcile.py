"""`reconcile` with no subcommand: plan, and unless it is a dry run, apply."""

from functools import partial
from pathlib import Path
from typing import NoReturn

import click

from reconciler.cli.cluster import open_cluster, take_snapshot
from reconciler.cli.flags import Flags, check_usage, planner, request
from reconciler.cli.options import Options
from reconciler.cli.runs import allowing, apply, attempt, leave, need_consent, rendered
from reconciler.cli.site import Site, inventory_digest, load_site
from reconciler.model.run import Run


def reconcile(options: Options, flags: Flags) -> NoReturn:
    check_usage(flags)
    if flags.watch:
        from reconciler.cli.watch import watch

        watch(options, flags, flags.watch)
    site = allowing(load_site(options), flags.allow)
    if not flags.looks_only:
        need_consent(flags.yes)
        with open_cluster(options, site) as cluster:
            apply(options, site, cluster, request(site, flags), yes=flags.yes, wait_s=flags.wait)
    run = attempt(partial(_preview, options, site, flags), site)
    if flags.out:
        _save(run, site, flags.out)
    click.echo(rendered(run, options))
    leave(run, strict=flags.check)


def _preview(options: Options, site: Site, flags: Flags) -> Run:
    if flags.snapshot:
        return Run(planner(site, flags)(take_snapshot(options, site, flags.snapshot)))
    with open_cluster(options, site) as cluster:
        from reconciler.engine.run import preview

        return preview(cluster, request(site, flags))


def _save(run: Run, site: Site, path: Path) -> None:
    from reconciler.documents.plans import SavedPlan, dump_plan

    path.write_bytes(dump_plan(SavedPlan(run.plan, site.policy.digest, inventory_digest(site))))
