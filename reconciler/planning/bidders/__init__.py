"""Each demand-driven algorithm, joined to its pool's account on the market."""

from reconciler.model.policy import Pool
from reconciler.planning.bidders.base import Bidder
from reconciler.planning.bidders.by_count import PluginBidder, WeightedBidder
from reconciler.planning.bidders.by_job import DeadlineBidder, FairShareBidder

_BUILT_IN: dict[str, type[Bidder]] = {
    "deadline": DeadlineBidder,
    "fair_share": FairShareBidder,
    "weighted": WeightedBidder,
}


def bidder_for(pool: Pool) -> type[Bidder]:
    return PluginBidder if pool.plugin else _BUILT_IN[pool.algorithm]
