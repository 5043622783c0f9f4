import pytest

from reconciler.engine.manual import ByHand
from tests.support.engine import GROUPS, Rig


def fence(rig, node):
    seat = rig.world.world.seat(node, "a")
    return (seat.fenced_for or "") if seat.drained else None


def delete_fence(rig, node):
    seat = rig.world.world.seat(node, "a")
    seat.drained, seat.fenced_for = False, None


def lent(count=1, **settings):
    rig = Rig(*["a"] * (count + 1), split={"a": "rest", "render": count}, **settings)
    rig.apply()
    return rig, rig.world.members("render")


def test_a_fence_follows_a_node_from_one_borrower_to_the_next():
    rig, (node,) = lent()
    assert fence(rig, node) == "render"
    rig.edit({"a": 1, "encode": 1})
    rig.apply()
    assert fence(rig, *rig.world.members("encode")) == "encode"


@pytest.mark.parametrize("split", [{"a": 1, "render": 3}, {"b": 1, "encode": 3}])
def test_conflicts_are_closed_at_once_past_every_guard(split):
    rig, nodes = lent(3)
    rig.fill("render", 600, count=3)
    rig.edit(split, guards={"in_flight": 1, "max_change": 1, "per_hour": 1})
    for node in nodes:
        delete_fence(rig, node)
    rig.apply()
    assert all(fence(rig, node) for node in nodes)


def test_a_lent_node_that_cannot_be_read_gets_its_fence_back():
    rig, (node,) = lent()
    rig.world.world.seat(node, "render").reachable = False
    delete_fence(rig, node)
    rig.apply()
    assert fence(rig, node) == "render"


def test_a_lent_node_under_a_colleagues_drain_gets_its_fence_back_and_stays_drained():
    rig, (node,) = lent()
    rig.world.world.seat(node, "a").held = "bad DIMM"
    delete_fence(rig, node)
    rig.apply()
    assert fence(rig, node) == "render" and rig.nodes()[node].reason == "bad DIMM"


def test_a_lent_node_with_reconcile_hold_that_is_open_in_slurm_is_stuck():
    rig, (node,) = lent()
    rig.edit({"a": 1, "render": "rest"}, variables={node: "reconcile_hold=true"})
    delete_fence(rig, node)
    run = rig.apply()
    assert run.status == "stuck" and node in [each.subject for each in run.plan.stuck]
    assert fence(rig, node) is None


def test_without_the_state_a_node_lent_to_a_group_that_may_no_longer_have_it_is_stuck():
    rig, (node,) = lent()
    rig.store.files.clear()
    rig.edit({"a": "rest"}, groups=GROUPS | {"render": GROUPS["render"] | {"nodes": f"!{node}"}})
    for _ in range(2):
        assert [each.subject for each in rig.apply().plan.stuck] == [node]
        assert fence(rig, node) == "render" and not rig.harm


@pytest.mark.parametrize("home", ["a", None, "render"])
def test_a_removed_node_is_fenced_until_it_is_added(home):
    rig = Rig(home, "a", split={"a": 1})
    rig.apply(decide=ByHand(["n1"], None, "removed"))
    for _ in range(2):
        assert fence(rig, "n1") == "" and rig.apply().status == "converged"
    assert not rig.apply(decide=ByHand(["n1"], None, "removed")).outcomes
    rig.apply(decide=ByHand(["n1"], None))
    rig.apply()
    assert fence(rig, "n1") is None


def test_losing_the_state_does_not_undo_a_removal():
    rig = Rig("a", "a")
    rig.apply(decide=ByHand(["n1"], None, "removed"))
    rig.store.files.clear()
    assert rig.apply().status == "stuck" and fence(rig, "n1") == ""
    rig.apply(decide=ByHand(["n1"], "a"))
    assert rig.apply().status == "converged" and rig.counts() == {"a": 2}


def test_a_hold_that_appears_while_a_run_finishes_a_removal_stops_it():
    rig = Rig("render", "a", split={"a": 1, "render": "rest"})
    rig.fill("render", 600)
    rig.apply(decide=ByHand(["n1"], None, "removed"))
    rig.world.advance(600)
    rig.before_step = lambda action, nodes: action == "remove" and rig.world.hold("n1", "bad DIMM")
    rig.apply()
    assert rig.counts() == {"a": 1, "render": 1}
