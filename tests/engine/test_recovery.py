import itertools
import os
import random
from contextlib import suppress

import pytest

from reconciler.engine.manual import ByHand
from reconciler.model.errors import FailedError, RefusedError
from tests.support.engine import GROUPS, Rig

HOMES = ("a", "a", "a", "render", "encode", None)
STEPS = int(os.environ.get("RECONCILE_CHAOS_STEPS", 1500))
DEMAND = {
    "deadline": {"share": "70%", "algorithm": "deadline"},
    "fair_share": {"share": "30%", "algorithm": "fair_share"},
}


@pytest.mark.parametrize("after", [{"b": 2, "render": 3}, {"a": 3, "render": 1, "encode": 1}])
@pytest.mark.parametrize("state_survives", [True, False])
def test_a_run_killed_at_any_write_is_finished_or_undone_by_the_next(after, state_survives):
    for instant in itertools.count():
        rig = Rig(*HOMES, split={"b": 2, "render": 3})
        rig.fill("a", 300, count=3)
        survived = rig.apply(kill_at=instant, wait_s=600)
        if not state_survives:
            rig.store.files.clear()
        rig.edit(after)
        assert rig.apply(wait_s=600).status == "converged"
        assert rig.counts() == after and not rig.harm
        # Without the state file, a paused worker can't be told from a working one.
        assert not state_survives or not rig.stranded()
        assert rig.preview().status == "converged"
        if survived:
            assert instant > 20
            return


def test_a_policy_that_drops_a_group_with_members_is_refused_until_it_is_empty():
    rig = Rig("a", "render", split={"a": 1, "render": 1})
    rig.apply()
    without = {name: group for name, group in GROUPS.items() if name != "render"}
    rig.edit({"a": 2}, groups=without)
    with pytest.raises(RefusedError, match=r'"render".*still has n2.*max: 0'):
        rig.preview()
    rig.edit({"a": 2})
    rig.apply()
    rig.edit({"a": 2}, groups=without)
    assert rig.apply().status == "converged"


def test_a_group_that_a_killed_run_may_have_filled_cannot_be_dropped():
    for instant in range(20):
        rig = Rig("a", "a", groups={"a": GROUPS["a"]})
        rig.edit({"a": 1, "render": 1})
        rig.apply(kill_at=instant)
        filled = rig.world.members("render")
        rig.edit(groups={"a": GROUPS["a"]})
        if filled:
            with pytest.raises(RefusedError, match="render"):
                rig.apply()
    assert filled


@pytest.mark.parametrize("by_hand", [True, False])
def test_after_a_kill_a_removed_node_ends_fenced_and_a_retired_one_does_not(by_hand):
    for instant in range(24):
        rig = Rig("render", "a", "a", split={"a": 2, "render": "rest"})
        if by_hand:
            rig.apply(decide=ByHand(["n1"], None, "removed"), kill_at=instant)
        else:
            rig.edit({"a": 2}, variables={"n1": "reconcile_retire=true"})
            rig.apply(kill_at=instant)
        assert rig.apply().status == "converged"
        assert rig.stranded() == (["n1"] if rig.nodes()["n1"].reason == "removed" else [])


def test_retiring_a_lent_node_that_is_held_does_not_put_it_to_work_in_slurm():
    rig = Rig("render", "a", split={"a": 1, "render": "rest"})
    rig.apply()
    rig.world.world.seat("n1", "render").held = "bad DIMM"
    rig.edit({"a": 1}, variables={"n1": "reconcile_retire=true"})
    for _ in range(2):
        assert rig.apply().status == "converged"
        assert rig.counts() == {"a": 1} and rig.stranded() == ["n1"]
    rig.edit({"a": 1}, nodes="n2")
    assert rig.apply().status == "converged"


def test_a_removal_by_hand_outlasts_a_spell_outside_the_inventory():
    rig = Rig("a", "a", "a")
    rig.apply(decide=ByHand(["n1"], None, "removed for repair"))
    rig.edit(variables={"n1": "reconcile_retire=true"})
    rig.apply()
    for fleet in ("fleet:!n1", "fleet"):
        rig.edit(nodes=fleet)
        rig.apply()
    assert rig.nodes()["n1"].reason == "removed for repair"


def test_a_policy_that_points_a_group_elsewhere_is_refused():
    rig = Rig("a", split={"a": 1})
    rig.apply()
    rig.edit({"a": 1}, groups=GROUPS | {"a": GROUPS["a"] | {"partition": "other"}})
    with pytest.raises(RefusedError, match="points it at slurm partition other"):
        rig.apply()


def test_a_lent_node_can_be_dropped_only_after_it_is_retired():
    rig = Rig("a", "render", split={"a": 1, "render": "rest"})
    rig.apply()
    rig.edit({"a": 1}, nodes="n1")
    with pytest.raises(RefusedError, match="n2 left the fleet"):
        rig.apply()
    rig.edit({"a": 1}, variables={"n2": "reconcile_retire=true"})
    rig.apply()
    rig.edit({"a": 1}, nodes="n1")
    assert rig.apply().status == "converged"


@pytest.mark.parametrize("stored", [b"", b'{"version": 1, "groups"', b'{"version": 2}', b"\xff"])
def test_a_damaged_or_newer_state_file_is_never_taken_for_an_empty_one(stored):
    rig = Rig("a", split={"b": 1})
    rig.store.files["state.json"] = stored
    with pytest.raises(FailedError, match=r"state\.json is damaged"):
        rig.apply()
    assert rig.store.files == {"state.json": stored}


class Chaos:
    """Edits, arrivals, outside drains, faults and kills, in a seeded order."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rig = Rig(*HOMES, "b", "b")
        self.held = set()

    def step(self):
        acts = [self.run] * 4 + [self.edit, self.arrive, self.wait, self.administer, self.fault]
        self.random.choice(acts)()
        assert not self.rig.harm
        for name in self.held:
            assert any(seat.held for seat in self.rig.world.world.seats[name].values())

    def run(self):
        rig, pick = self.rig, self.random.choice
        rig.before_step = lambda action, nodes: self.random.random() < 0.1 and self.interfere(nodes)
        with suppress(FailedError):
            rig.apply(kill_at=pick([None, self.random.randrange(30)]), wait_s=pick([0, 0, 20]))
        rig.before_step = lambda action, nodes: None

    def interfere(self, nodes):
        self.random.choice([self.arrive, self.fault, lambda: self.administer(nodes[0])])()

    def edit(self):
        guards = {"in_flight": self.random.choice([1, 3])}
        if self.random.random() < 0.3:
            return self.rig.edit(pools=DEMAND, guards=guards)
        split = {group: self.random.randrange(3) for group in GROUPS}
        return self.rig.edit(split, guards=guards)

    def arrive(self):
        pick = self.random
        self.rig.fill(pick.choice(list(GROUPS)), pick.choice([10, 100, 1000]), pick.randint(1, 3))

    def wait(self):
        self.rig.world.advance(self.random.choice([5, 60, 1000]))

    def administer(self, name=None):
        if name or not self.held:
            name = name or self.node()
            self.held.add(name)
            self.rig.world.hold(name, "ticket 42")
        else:
            self.rig.world.release(name := min(self.held))
            self.held.remove(name)

    def fault(self):
        faults, kind = self.rig.world.faults, self.random.randrange(12)
        step = self.random.choice(["drain", "remove", "add"]), self.node()
        if kind == 0:
            faults.unreadable.add(self.random.choice(list(GROUPS)))
        elif kind == 1:
            self.rig.store.full = True
        elif kind == 2:
            self.rig.world.set_reachable(self.node(), False)
        elif kind < 7:
            (faults.failing if kind % 2 else faults.unanswered).add(step)
        else:
            self.heal()

    def heal(self):
        world = self.rig.world
        self.rig.store.full = False
        for kind in (world.faults.unreadable, world.faults.failing, world.faults.unanswered):
            kind.clear()
        for name in self.rig.fleet:
            world.set_reachable(name, True)

    def node(self):
        return self.random.choice(list(self.rig.fleet))

    def settle(self):
        self.heal()
        while self.held:
            self.administer()
        split = {"a": 2, "b": 2, "render": 2, "encode": 1}
        self.rig.edit(split)
        self.rig.world.advance(3600)
        assert self.rig.apply(wait_s=3600).status == "converged"
        assert self.rig.counts() == split
        assert not self.rig.stranded() and not self.rig.harm
        assert self.rig.preview().status == "converged"


@pytest.mark.parametrize("seed", range(STEPS // 100))
def test_whatever_happens_no_job_dies_no_drain_is_lifted_and_the_fleet_then_converges(seed):
    chaos = Chaos(seed)
    for _ in range(2):
        for _ in range(50):
            chaos.step()
        chaos.settle()


def test_a_removal_that_a_guard_refuses_in_part_keeps_out_the_nodes_that_it_took():
    render = GROUPS["render"] | {"nodes": "n1,n2,n3"}
    groups = {"a": GROUPS["a"] | {"nodes": "n4,n5"}, "render": render}
    rig = Rig(*["render"] * 3, "a", "a", split={"render": 3, "a": 2}, groups=groups)
    for name in "n2", "n3":
        rig.world.set_reachable(name, False)
    assert rig.apply(decide=ByHand(["n1", "n4"], None, "removed")).status == "refused"
    nodes = rig.nodes()
    assert (nodes["n4"].state, nodes["n4"].reason) == ("held", "removed")
    assert not nodes["n1"].removed


def test_the_journal_gives_back_the_removals_and_quarantines_of_a_lost_state():
    render = {"render": GROUPS["render"] | {"on_join": [{"command": "join"}]}}
    rig = Rig("render", None, None, None, split={"render": "rest"}, groups=render)
    for by_hand in (ByHand(["n1", "n2", "n3"], None, "removed"), ByHand(["n3"], None)):
        rig.apply(decide=by_hand)
        rig.world.advance(1)
    rig.world.faults.failing = {("on_join: command join", "n4")}
    assert rig.apply().outcomes["n4"].state == "failed"
    del rig.store.files["state.json"]
    assert [each.subject for each in rig.apply().plan.stuck] == ["n4"]
    assert rig.world.members("render") == ["n3"] and rig.nodes()["n2"].reason == "removed"
