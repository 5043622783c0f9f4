"""The site that the command line's options name."""

from reconciler.api import site
from reconciler.cli.hosts import warn
from reconciler.cli.options import Options


def load_site(options: Options) -> site.Site:
    return site.load_site(options.inventories, options.policy, warn=warn)
