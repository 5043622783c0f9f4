from itertools import pairwise, product
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.allocator.packing import pack, squeeze


def vectors(most):
    return st.tuples(st.integers(0, most), st.integers(0, most))


def holds(items, bins, places):
    return all(
        sum(item[field] for item, where in zip(items, places, strict=True) if where == place)
        <= room
        for place in set(places)
        for field, room in enumerate(bins[place])
    )


def fewest(items, bins):
    ways = product(range(len(bins)), repeat=len(items))
    return min((len(set(way)) for way in ways if holds(items, bins, way)), default=None)


@settings(max_examples=150)
@given(st.lists(vectors(10), max_size=6), st.lists(vectors(20), min_size=1, max_size=3))
def test_small_cases_take_as_few_bins_as_trying_every_way(items, bins):
    places = pack(items, bins)
    assert places is None or holds(items, bins, places)
    assert (None if places is None else len(set(places))) == fewest(items, bins)


def test_bins_cut_into_pieces_are_put_together_again():
    random, items = Random(0), []
    for _ in range(12):
        cuts = [[0, *sorted(random.sample(range(1, 95), 2)), 95] for _ in range(2)]
        items += zip(*([b - a for a, b in pairwise(cut)] for cut in cuts), strict=True)
    random.shuffle(items)
    bins = [(100, 100)] * 36
    places = pack(items, bins)
    assert holds(items, bins, places)
    assert len(set(places)) == 12 < len(set(squeeze(items, bins)))


def test_squeeze_moves_only_what_it_must():
    assert squeeze([(2,), (5,), (4,), (1,)], [(6,), (6,), (1,)], [0, None, 1, 2]) == [1, 0, 1, 2]


def test_bins_of_two_shapes_are_mixed_to_suit_the_items():
    items = [(10, 1)] * 600 + [(1, 10)] * 300
    bins = [(100, 10)] * 200 + [(20, 200)] * 200
    places = pack(items, bins)
    assert holds(items, bins, places)
    assert len(set(places)) == 60 + 15
