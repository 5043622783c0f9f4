"""A run is recorded only if it has something new to tell."""

from dataclasses import replace

import pytest

from reconciler.drivers.interface import with_errors
from reconciler.engine.history import entries
from reconciler.model.snapshot import Stuck
from reconciler.planner.plan import plan
from tests.engine.test_fences import delete_fence, fence, lent
from tests.support.engine import Rig, Watched


def statuses(rig):
    return [entry.ended.status for entry in entries(rig.store)][::-1]


def cycles(rig, decide):
    for _ in range(3):
        rig.world.advance(60)
        rig.apply(decide=decide)


def test_a_move_that_waits_for_a_job_leaves_one_record_until_it_goes_on():
    rig = Rig("a", split={"render": 1})
    rig.fill("a", 3600)
    cycles(rig, None)
    assert statuses(rig) == ["waiting"]
    rig.world.advance(3600)
    cycles(rig, None)
    assert statuses(rig) == ["waiting", "converged"]


def test_evictions_that_free_nothing_leave_one_record_until_the_move_goes_on(monkeypatch):
    rig = Rig("a", split={"render": 1})
    rig.fill("a", 3600)
    # As under a disruption budget, which the simulated cluster lacks.
    monkeypatch.setattr(Watched, "evict", lambda driver, moves: driver._step("drain", moves))

    def evicting(snapshot):
        made = plan(rig.policy, rig.fleet, snapshot)
        return replace(made, moves=tuple(replace(move, evict=True) for move in made.moves))

    cycles(rig, evicting)
    assert len(rig.steps) > 3 and statuses(rig) == ["waiting"]
    rig.world.advance(3600)
    cycles(rig, evicting)
    assert statuses(rig) == ["waiting", "converged"]


def test_what_is_stuck_is_recorded_once_however_its_numbers_change():
    rig = Rig("a")

    def stuck(*subjects):
        return lambda snapshot: replace(
            plan(rig.policy, rig.fleet, snapshot),
            stuck=tuple(Stuck(name, f"{snapshot.time.minute} jobs wait") for name in subjects),
        )

    cycles(rig, stuck("a"))
    cycles(rig, stuck("a", "n1"))
    assert statuses(rig) == ["stuck", "stuck"]
    (about,) = entries(rig.store, node="n1")
    assert about.ended.stuck == [Stuck("n1", "4 jobs wait")]


@pytest.mark.parametrize("is_held", [False, True])
def test_a_fence_that_cannot_be_mended_leaves_one_record_and_another_once_it_is(
    monkeypatch, is_held
):
    rig, (node,) = lent()
    rig.edit({"a": 1, "render": "rest"})
    delete_fence(rig, node)
    rig.world.world.seat(node, "a").held = "bad DIMM" * is_held

    def refused(driver, moves):
        seen = driver.observe([node], [], queue=False).nodes
        return with_errors({node: seen[node]}, {node: "Access denied"})

    with monkeypatch.context() as patch:
        patch.setattr(Watched, "drain", refused)
        cycles(rig, None)
        assert statuses(rig) == ["converged", "failed"]
    cycles(rig, None)
    assert statuses(rig) == ["converged", "failed", "converged"] and fence(rig, node) == "render"
