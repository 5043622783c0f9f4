"""Algorithm 5: few hosts first, and then as little traffic between them as can be found."""

from collections.abc import Sequence
from functools import partial
from math import ceil

from reconciler.allocator.demand import Size
from reconciler.allocator.in_order import place_in_order
from reconciler.allocator.layout import Layout, traffic
from reconciler.allocator.network import Links
from reconciler.allocator.packing import pack, squeeze

_EXTRA_HOSTS = 0.1


def place_anyhow(sizes: Sequence[Size], capacities: list[Size]) -> list[int] | None:
    """Starting from first fit, so that `best` is never the worse of the two."""
    places = place_in_order(sizes, "first_fit", 0, capacities)
    return squeeze(sizes, capacities) if places is None else places


def place_best(
    links: Links, sizes: Sequence[Size], capacities: Sequence[Size], fitting: list[int]
) -> list[int]:
    """`fitting` is some placement within the capacities."""
    packed = min(pack(sizes, capacities) or fitting, fitting, key=lambda places: len(set(places)))
    if len(set(packed)) < 2 or not any(links):
        return packed
    tries = (_partitioned(links, sizes, capacities, used) for used in _host_sets(packed, fitting))
    candidates = next(filter(None, tries), [])
    cost = partial(_total_traffic, links)
    # Polishing is the slow part, and on a large network it rarely changes which is ahead.
    finalists = sorted([packed, *candidates], key=cost)[: max(1, 4_000 // len(sizes))]
    return min((Layout(links, sizes, capacities, p).polished() for p in finalists), key=cost)


def _host_sets(packed: list[int], fitting: list[int]) -> list[list[int]]:
    """The very fewest hosts may hold the machines only when sorted by size, not by link."""
    fewest, most = set(packed), set(fitting)
    more = fewest | set(sorted(most - fewest)[: ceil(len(fewest) * _EXTRA_HOSTS)])
    sets = [hosts for hosts in (fewest, more, most) if len(hosts) <= len(most)]
    return [sorted(hosts) for hosts in dict.fromkeys(map(frozenset, sets))]


def _partitioned(
    links: Links, sizes: Sequence[Size], capacities: Sequence[Size], used: list[int]
) -> list[list[int]]:
    """METIS's best tries on these hosts, of those that could be repaired to fit."""
    from reconciler.allocator.metis import partitions

    hosts = [capacities[host] for host in used]
    tries = sorted(partitions(links, sizes, hosts), key=partial(_total_traffic, links))
    layouts = (Layout(links, sizes, hosts, p) for p in tries[: max(2, 2_000 // len(sizes))])
    return [[used[h] for h in places] for layout in layouts if (places := layout.repaired())]


def _total_traffic(links: Links, places: Sequence[int]) -> float:
    return sum(traffic(links, places))
