import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.inventories import load
from tests.support.site import Site


@pytest.fixture(scope="module")
def inventory(tmp_path_factory):
    text = "[compute]\nn[1:4]\n[gpu]\nn[3:4]\n[heads]\nhead[1:2]\nfe80::1"
    return load(Site(tmp_path_factory.mktemp("site")), text)


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("head2:head1", "head2 head1"),
        ("!n4:&gpu:compute", "n3"),
        ("compute[:1], compute[-1]", "n1 n2 n4"),
        ("fe80::1,n1", "fe80::1 n1"),
        ("gpu:!broken*", "n3 n4"),
        ("n[1,3-4],head[2]", "n1 n3 n4 head2"),
        ("compute:!n[2-3]", "n1 n4"),
        ("gpu[0-1]", "n3 n4"),
    ],
)
def test_hosts_come_in_the_order_of_the_pattern(inventory, pattern, names):
    assert inventory.select(pattern) == names.split()


def test_a_folded_list_names_hosts_even_where_a_group_has_their_prefix(tmp_path):
    inventory = load(Site(tmp_path), "[gpu]\ngpu[1:4]\n[racks]\nr[1:2]n[09:10]-ib")
    assert inventory.select("gpu[1-2]") == ["gpu1", "gpu2"]
    assert inventory.select("gpu[1]") == ["gpu2"]
    assert inventory.select("r[2]n[09-10]-ib") == ["r2n09-ib", "r2n10-ib"]
    assert inventory.select("r[1-9]n09-ib") == ["r1n09-ib", "r2n09-ib"]


def test_a_range_that_lacks_its_zeros_is_not_taken_for_positions(tmp_path):
    inventory = load(Site(tmp_path), "[gpu]\ngpu[01:08]")
    with pytest.raises(ValueError, match=r"Write gpu\[01-04\] for those hosts, or gpu\[1:4\]"):
        inventory.select("gpu[1-4]")


def test_localhost_needs_no_entry_and_is_not_in_all(inventory):
    assert inventory.hosts[inventory.select("localhost")[0]].connection == "local"
    assert "localhost" not in inventory.select("all")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("compute:!gpus", 'Did you mean "gpu"?'),
        ("n[1:3]", "takes a dash"),
        ("gpu[2]", "out of range"),
        ("~n(", "not a regular expression"),
        ("n[1,3", "brackets"),
        ("compute:!n[3-6]", "names n[5-6], which the inventory lacks"),
        ("gpu[01-02]", "names gpu[01-02], which"),
        ("n[3-1]", "no range of numbers"),
        (" ", "empty"),
    ],
)
def test_a_pattern_that_cannot_be_meant_is_refused(inventory, pattern, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        inventory.select(pattern)


@given(st.lists(st.sampled_from([*"[]:,&!~*?(-1 \\", "gpu", "n1"])).map("".join))
def test_any_pattern_gives_hosts_or_a_value_error(inventory, pattern):
    try:
        names = inventory.select(pattern)
    except ValueError:
        return
    assert all(name in inventory.hosts for name in names)
