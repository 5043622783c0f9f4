"""Whether a site's files have been edited since a run loaded them."""

from dataclasses import replace

from reconciler.api.site import Site, hosts_in_use, inventory_digest
from reconciler.drivers.variables import digest_variables
from reconciler.model.errors import FailedError, InputError, describe
from reconciler.model.policy import Guards


def edited(site: Site) -> str:
    """Why `site` is out of date, or nothing. Files that don't load may hold a node all the same."""
    try:
        now = site.reload()
        if now.policy.digest != site.policy.digest:
            return "the policy was edited"
        if inventory_digest(now) != inventory_digest(site) and _used(now) != _used(site):
            return "the inventory was edited"
    except (InputError, FailedError, OSError) as error:
        return f"the site's files no longer load: {describe(error).splitlines()[0]}"
    return ""


def _used(site: Site) -> object:
    """All that a run takes from the inventory, whose other hosts may come and go."""
    variables = digest_variables(site.policy, site.fleet)
    # --allow changes the guards.
    return replace(site.policy, guards=Guards()), site.fleet, variables, hosts_in_use(site)
