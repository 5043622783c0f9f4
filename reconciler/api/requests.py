"""What a caller may ask of a run, and the request to the engine that each makes."""

from collections.abc import Collection
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from reconciler.api.meanwhile import import_while_waiting
from reconciler.api.planning import planner
from reconciler.api.site import Site, inventory_digest
from reconciler.engine.cluster import Cluster
from reconciler.engine.manual import ByHand
from reconciler.engine.run import Request
from reconciler.model.errors import InputError, Mistake
from reconciler.model.plan import Plan
from reconciler.model.run import Undo

if TYPE_CHECKING:
    from reconciler.documents.plans import SavedPlan

Change: TypeAlias = "Plan | SavedPlan | ByHand | Undo | None"
"""None is whatever the policy asks for."""


def request(
    site: Site,
    cluster: Cluster,
    change: Change,
    limit: str | None,
    allow: Collection[str],
    at: datetime | None = None,
) -> Request:
    if change is None:
        meanwhile = None if site.inventory.simulated else import_while_waiting
        return Request(planner(site, limit, at), limit is None, allow, meanwhile)
    if limit is not None or at:
        raise InputError(Mistake("limit", None, "limit and at are only for the policy's own plan."))
    if isinstance(change, ByHand):
        return Request(change, allow=allow)
    if isinstance(change, Undo):
        from reconciler.engine.undo import undo_request

        return undo_request(cluster, change.run, allow)
    from reconciler.documents.plans import SavedPlan
    from reconciler.engine.saved import resume

    digest = inventory_digest(site)
    saved = SavedPlan(change, site.policy.digest, digest) if isinstance(change, Plan) else change
    decide = partial(resume, saved, digest, site.policy, site.fleet)
    return Request(decide, not saved.plan.deferred, allow)
