"""Jobs that never end, on random sites: sooner or later nothing more is moved or drained."""

from random import Random

import pytest

from reconciler.model.fleet import Node
from reconciler.model.snapshot import Job, NodeState
from reconciler.planner.plan import plan
from reconciler.simulation.mover import Mover
from reconciler.simulation.world import World
from tests.support.planning import NOW, at, make_policy, pool
from tests.support.simulation import service

POOLS = {
    "deadline": pool("deadline"),
    "fair_share": pool("fair_share"),
    "weighted": pool("weighted"),
    "70/30": {"d": pool("deadline", "70%"), "f": pool("fair_share", "30%")},
}


def random_world(seed, pools, **preempt):
    dice = Random(seed)
    letters, size = "abcd"[: dice.randint(2, 4)], dice.randint(4, 20)
    states = [NodeState(f"n{number}", "idle", dice.choice(letters)) for number in range(size)]
    fleet = {node.name: Node(node.name, cpus=1) for node in states}
    policy = make_policy(states, POOLS[pools], letters)
    for name in letters:
        policy.groups[name] = service(name, fleet, min=dice.choice((0, 0, 1)), **preempt)
    world = World(policy, fleet, NOW.timestamp())
    for node in states:
        world.enrol(node.name, node.group)
    dues = [dice.choice((-9000, -600, 30_000, 200_000)) for _ in range(dice.randint(2, 8))]
    for number, due in enumerate(sorted(dues)):
        group, user, width = dice.choice(letters), dice.choice("xyz"), dice.choice((1, 1, 2, 3, 4))
        times = {"deadline": at(due + 100 * number), "submitted": at(-90_000)}
        for task in range(dice.choice((1, 2, 5, 12) if width == 1 else (1, 2))):
            world.submit(Job(f"{number}.{task}", group, "pending", user, nodes=width, **times), 1e9)
    return world


def comes_to_rest(seed, pools, **preempt):
    world = random_world(seed, pools, **preempt)
    mover, quiet = Mover(world, move_s=0), 0
    for cycle in range(60):
        world.run_until(NOW.timestamp() + 60 * cycle)
        quiet = 0 if mover.apply(plan(world.policy, world.fleet, mover.snapshot())) else quiet + 1
        if quiet > 3:
            return True
    return False


@pytest.mark.parametrize("pools", POOLS)
def test_drains_come_to_rest(pools):
    assert [seed for seed in range(60) if not comes_to_rest(seed, pools, requeue=False)] == []


@pytest.mark.parametrize(
    ("pools", "seed"), [("fair_share", 240), ("70/30", 484), ("70/30", 611), ("weighted", 1502)]
)
def test_no_drain_is_cancelled_again_and_again_for_one_just_like_it(pools, seed):
    assert comes_to_rest(seed, pools, requeue=False)


@pytest.mark.parametrize(
    ("pools", "seeds"),
    [
        ("deadline", (324, 431, 507, 549, 787, 1005)),
        ("fair_share", (27, 93, 102, 131, 182, 185, 214, 224, 291, 317)),
        ("70/30", (*range(200), 358, 436, 714, 2877, 2972, 3120)),
    ],
)
def test_work_is_not_requeued_for_ever(pools, seeds):
    assert [seed for seed in seeds if not comes_to_rest(seed, pools, requeue=True)] == []


@pytest.mark.parametrize("pools", ["fair_share", "70/30"])
def test_work_that_cannot_be_awaited_is_not_stopped_for_ever(pools):
    seeds = (*range(30), 358, 436, 714, 2972, 3120, 3679)
    assert [seed for seed in seeds if not comes_to_rest(seed, pools, stop_is_safe=True)] == []
