from contextlib import suppress

import pytest
from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet
from hypothesis import given
from hypothesis import strategies as st

from reconciler.model.names import expand, fold, hostlist

NUMBERED = st.builds(
    "{}{}{}".format,
    st.sampled_from(["n", "r1n", "b04-", "10.0.0.", "fe80::", "a!", "@g", "x%s", "*", "-"]),
    st.builds(str.zfill, st.integers(0, 110).map(str), st.integers(1, 4)),
    st.sampled_from(["", "-ib", ".dc1.example.org", "&"]),
)


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ("n3 n1 n2 n2 n7 head", "head,n[1-3,7]"),
        ("n9 n10 n11", "n[9-11]"),
        ("n098 n099 n100", "n[098-100]"),
        ("n01 n3", "n[3,01]"),
        ("10.0.0.1 10.0.0.2", "10.0.0.[1-2]"),
        ("n1.dc1.org n2.dc1.org", "n[1-2].dc1.org"),
        ("a[1 a[2", "a[1,a[2"),
        ("", ""),
    ],
)
def test_names_fold_into_ranges(names, folded):
    assert fold(names.split()) == folded


def test_a_list_for_slurm_has_nothing_after_its_brackets():
    assert hostlist(["n1-ib", "n2-ib", "r1n1", "r1n2"]) == "n1-ib,n2-ib,r1n[1-2]"


@given(st.sets(NUMBERED, max_size=40), st.sampled_from([fold, hostlist]))
def test_folding_loses_and_invents_no_name(names, folder):
    assert sorted(expand(folder(names))) == sorted(names)


@pytest.mark.parametrize("folded", ["b04-[09-10]", "a,b[001,003],c", "n01,n3", "r[1-2]n[8-11]x"])
def test_lists_expand_as_in_clustershell(folded):
    assert sorted(expand(folded)) == sorted(NodeSet(folded, resolver=RESOLVER_NOGROUP))


@pytest.mark.parametrize("text", ["n[1", "n]", "n[]", "n[3-1]", "n[a-c]", "n[1-999999999]"])
def test_a_bad_or_huge_list_is_refused(text):
    with pytest.raises(ValueError, match=r"brackets|range|more than"):
        expand(text)


@given(st.text("n[]-,019² \n", max_size=12))
def test_only_a_value_error_escapes(text):
    with suppress(ValueError):
        assert all(expand(text))
