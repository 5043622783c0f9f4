"""A site's cluster, as the command line's options ask for it."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reconciler.api.connection import Connection
from reconciler.api.site import Site
from reconciler.cli.connection import dial
from reconciler.cli.hosts import warn
from reconciler.cli.options import Options
from reconciler.model.snapshot import Snapshot

if TYPE_CHECKING:
    from reconciler.engine.cluster import Cluster
    from reconciler.remote.commands import Result


def connect(options: Options, site: Site) -> Connection:
    def show(results: "Sequence[Result]") -> None:
        from reconciler.cli.verbose import show_withheld

        if options.verbose:
            show_withheld(results)

    return Connection(site, partial(dial, options), sys.argv[1:], warn, options.ssh_config, show)


@contextmanager
def open_cluster(options: Options, site: Site) -> Iterator["Cluster"]:
    with connect(options, site) as connection:
        yield connection.cluster()


def take_snapshot(
    options: Options, site: Site, file: Path | None = None, at: datetime | None = None
) -> Snapshot:
    if file:
        from reconciler.documents.snapshot import load_snapshot

        # Its jobs are in no cycle and stay to the end, so the collector need never look at them.
        gc.disable()
        try:
            snapshot = load_snapshot(file, site.policy.groups, site.fleet)
            gc.freeze()
        finally:
            gc.enable()
    else:
        with connect(options, site) as connection:
            snapshot = connection.observe()
    return replace(snapshot, time=at) if at else snapshot
