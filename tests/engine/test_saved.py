from functools import partial

import pytest

from reconciler.documents.plans import SavedPlan
from reconciler.engine.manual import ByHand
from reconciler.engine.saved import resume
from reconciler.model.errors import RefusedError
from tests.support.engine import Rig


def saved(rig):
    file = SavedPlan(rig.preview().plan, rig.policy.digest, "inventory")
    return file.plan, partial(resume, file, "inventory", rig.policy, rig.fleet)


def test_a_queue_that_has_moved_on_does_not_void_a_saved_plan():
    rig = Rig("a", "a", split={"a": 1, "render": 1})
    plan, decide = saved(rig)
    rig.fill("a", 600, count=5)
    assert rig.apply(decide=decide, wait_s=3600).status == "converged"
    assert rig.world.members("render") == [plan.moves[0].node] and not rig.harm


def test_a_planned_node_that_someone_has_drained_voids_it():
    rig = Rig("a", "a", "a", split={"a": 1, "render": 2})
    plan, decide = saved(rig)
    rig.world.hold(plan.moves[0].node, "bad DIMM")
    with pytest.raises(RefusedError, match=r"stale.*bad DIMM"):
        rig.apply(decide=decide)
    assert not rig.steps


def test_a_planned_node_that_someone_has_begun_to_remove_voids_it():
    rig = Rig("render", split={"a": 1})
    rig.fill("render", 600)
    _, decide = saved(rig)
    assert rig.apply(decide=ByHand(["n1"], None, "removed")).status == "waiting"
    with pytest.raises(RefusedError, match=r"stale.*n1 is being removed"):
        rig.apply(decide=decide)


@pytest.mark.parametrize("why", ["added back", "bad DIMM"])
def test_a_plan_to_finish_a_removal_is_void_once_the_node_is_added_back_or_held(why):
    rig = Rig("render", split={"render": "rest"})
    rig.fill("render", 600)
    rig.apply(decide=ByHand(["n1"], None, "removed"))
    _, decide = saved(rig)
    if why == "added back":
        rig.apply(decide=ByHand(["n1"], None))
    else:
        rig.world.hold("n1", why)
    with pytest.raises(RefusedError, match=f"stale.*{why}"):
        rig.apply(decide=decide)


def test_a_saved_plan_finishes_a_removal_that_was_killed_at_any_write():
    for instant in range(24):
        rig = Rig("render", "a", split={"a": 1, "render": "rest"})
        rig.apply(decide=ByHand(["n1"], None, "removed"), kill_at=instant)
        _, decide = saved(rig)
        for _ in range(2):
            assert rig.apply(decide=decide).status == "converged"
        assert rig.stranded() == (["n1"] if rig.nodes()["n1"].reason == "removed" else [])
