"""`reconcile freeze`."""

import json

import click

from reconciler.api.origin import actor
from reconciler.cli.cluster import open_cluster
from reconciler.cli.options import Options, pass_options, site_options
from reconciler.cli.site import load_site
from reconciler.model.words import utc
from reconciler.report.words import printable


@click.command(epilog='Example: reconcile freeze "storage incident"; reconcile freeze --lift')
@click.argument("reason", nargs=-1)
@click.option("--lift", is_flag=True, help="Allow changes again.")
@site_options
@pass_options
def command(options: Options, reason: tuple[str, ...], lift: bool) -> None:
    """Stop all changes, with no merge. A run that is under way stops before its next step."""
    site = load_site(options)
    with open_cluster(options, site) as cluster:
        from reconciler.engine.cluster import require_store
        from reconciler.engine.store import FREEZE

        store = require_store(cluster)
        earlier = (store.read([FREEZE])[0] or b"").decode(errors="replace").strip()
        who = f"by {actor()} at {utc(cluster.clock.time)}"
        ours = f"{who}: {' '.join(reason)}".removesuffix(": ")
        # A colleague's reason stays, so that whoever lifts the freeze sees both.
        frozen = None if lift else f"{earlier}; and {ours}" if earlier else ours
        store.set_freeze(frozen)
    if options.format == "json":
        click.echo(json.dumps({"version": 1, "frozen": frozen, "simulated": cluster.simulated}))
        return
    fleet = "The simulated fleet" if cluster.simulated else "The fleet"
    state = "no longer frozen" if lift else "frozen until `reconcile freeze --lift`"
    click.echo(f"{fleet} is {state}.")
    if earlier:
        click.echo(f"It was frozen {printable(earlier)}")
