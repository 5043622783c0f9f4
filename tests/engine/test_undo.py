import random

import pytest

from reconciler.documents.journal import Origin
from reconciler.engine.history import entries
from reconciler.engine.pace import Pace
from reconciler.engine.run import converge
from reconciler.engine.undo import undo_request
from reconciler.model.errors import FailedError
from tests.support.engine import GROUPS, Rig


def undo(rig, run=None, wait_s=0):
    rig.world.advance(1)
    cluster = rig.cluster
    return converge(cluster, undo_request(cluster, run, ()), Origin("test"), Pace(wait_s))


def places(rig):
    return {name: node.group for name, node in rig.nodes().items()}


def cycles(rig, count, every_s=600):
    for _ in range(count):
        rig.world.advance(every_s)
        rig.apply()


@pytest.mark.parametrize("seed", range(12))
def test_a_split_that_took_many_runs_is_undone_whole_and_kills_nothing(seed):
    dice = random.Random(seed)
    homes = [dice.choice(["a", "a", "b", "render", None]) for _ in range(10)]
    guards = {"in_flight": dice.choice([1, 3]), "per_hour": dice.choice([4, 100])}
    rig = Rig(*homes, split={"encode": 5, "b": 1, "a": "rest"}, guards=guards)
    before = places(rig)
    for group in ("a", "a", "a", "b", "render"):
        rig.fill(group, dice.randrange(300, 4000))
        rig.world.advance(1)
    cycles(rig, dice.randrange(1, 12))
    rig.fill("encode", 900, count=2)
    assert places(rig) != before
    rig.edit(split={"encode": 5, "b": 1, "a": "rest"})
    assert undo(rig).status in ("converged", "waiting")
    assert undo(rig, wait_s=7200).status == "converged"
    assert places(rig) == before and not rig.harm and not rig.stranded()


def test_undo_leaves_a_held_node_and_one_that_a_later_change_has_taken():
    rig = Rig("a", "a", "a", split={"render": 3})
    cycles(rig, 1)
    first = next(entries(rig.store)).began.run
    rig.edit(split={"render": 2, "b": 1})
    cycles(rig, 1)
    (taken,), (held, free) = rig.world.members("b"), rig.world.members("render")
    rig.world.hold(held, "bad DIMM")
    reasons = {move.node: move.reason for move in undo(rig, first).plan.deferred}
    assert "bad DIMM" in reasons.pop(held) and reasons == {taken: "a later change has sent it to b"}
    assert rig.world.members("a") == [free] and not rig.harm


def test_only_the_last_of_two_finished_changes_is_undone_and_naming_an_undo_redoes_it():
    rig = Rig("a", "a", "a", split={"render": 1, "a": "rest"})
    cycles(rig, 1)
    between = places(rig)
    rig.edit(split={"render": 2, "a": "rest"})
    cycles(rig, 1)
    after = places(rig)
    undo(rig)
    assert places(rig) == between
    undo(rig, next(entries(rig.store)).began.run)
    assert places(rig) == after


def test_a_node_stays_if_the_policy_no_longer_lets_it_join_its_old_group():
    rig = Rig("a", "a", split={"render": 2})
    cycles(rig, 1)
    rig.edit(split={"render": 2}, groups=GROUPS | {"a": GROUPS["a"] | {"nodes": "n1"}})
    (deferred,) = undo(rig).plan.deferred
    assert (deferred.node, deferred.reason) == ("n2", "the policy doesn't let it join a")


def test_a_damaged_last_run_is_not_passed_over_for_an_older_one():
    rig = Rig("a", split={"render": 1})
    cycles(rig, 1)
    rig.store.files["journal/29990101-000000.jsonl"] = b"?\n"
    with pytest.raises(FailedError, match="Name the run"):
        undo(rig)


def test_an_undo_says_that_a_pool_that_follows_demand_would_cancel_its_drain():
    rig = Rig("a", pools={"main": {"share": "100%", "algorithm": "deadline"}})
    rig.fill("render", 7200)
    cycles(rig, 1)
    rig.world.advance(1)
    assert "would cancel the drain of n1" in undo(rig).plan.notes[-1]
    assert [move.cause for move in rig.apply().plan.repairs] == ["cancel"]


def test_an_undo_counts_the_work_that_waits():
    rig = Rig("a", "a", split={"a": 1, "b": 1})
    rig.apply()
    rig.fill("a", 600, count=4)
    assert undo(rig).plan.groups["a"].waiting == 3
