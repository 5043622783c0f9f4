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
    ],
)
def test_hosts_come_in_the_order_of_the_pattern(inventory, pattern, names):
    assert inventory.select(pattern) == names.split()


def test_localhost_needs_no_entry_and_is_not_in_all(inventory):
    assert inventory.hosts[inventory.select("localhost")[0]].connection == "local"
    assert "localhost" not in inventory.select("all")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("compute:!gpus", 'Did you mean "gpu"?'),
        ("n[1:3]", "A pattern has no ranges"),
        ("gpu[2]", "out of range"),
        ("~n(", "not a regular expression"),
        ("n[1,3]", "brackets"),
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
