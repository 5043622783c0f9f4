"""`reconcile validate`."""

import click

from reconciler.api.site import Site
from reconciler.cli.options import Options, pass_options, site_options
from reconciler.cli.site import load_site
from reconciler.config.policy.lint import lint
from reconciler.engine.store.host import state_host
from reconciler.model.errors import InputError
from reconciler.report.validation import render_mistakes, render_valid

_NO_STATE = (
    "the policy has no state host, so it can be planned but not applied. Add `state: {host: NAME}`."
)


@click.command(epilog="Example: reconcile validate -i inventories/staging -p policies/staging.yaml")
@site_options
@pass_options
def command(options: Options) -> None:
    """Check the inventory, the policy, its templates and its plugins. No host is contacted."""
    try:
        site = _checked_site(options)
    except InputError as error:
        if options.format != "text":
            click.echo(render_mistakes(error.mistakes, options.format))
        raise
    policy, simulated = site.policy, site.inventory.simulated
    notes = lint(policy) if simulated or state_host(policy) else [_NO_STATE, *lint(policy)]
    click.echo(render_valid(policy, len(site.fleet), simulated, notes, options.format))


def _checked_site(options: Options) -> Site:
    site = load_site(options)
    if any(group.driver.plugin for group in site.policy.groups.values()):
        from reconciler.plugins.drivers import check_drivers

        check_drivers(site.policy)
    if site.policy.has_steps and not site.inventory.simulated:
        from reconciler.steps.site import mistakes

        if found := list(mistakes(site.policy, site.inventory.hosts)):
            raise InputError(*found)
    return site
