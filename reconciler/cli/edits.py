"""Whether a site's files have been edited since a run loaded them."""

from reconciler.cli.options import Options
from reconciler.cli.site import Site, inventory_digest, load_site
from reconciler.model.errors import FailedError, InputError


def edited(options: Options, site: Site) -> bool:
    """Files that no longer load count as edited, since they may hold a node all the same."""
    try:
        now = load_site(options)
    except (InputError, FailedError, OSError):
        return True
    return (now.policy.digest, inventory_digest(now)) != (
        site.policy.digest,
        inventory_digest(site),
    )
