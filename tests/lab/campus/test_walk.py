"""A seeded random walk on the campus site, through the real command.

RECONCILE_WALK_STEPS=2000 makes it long, and RECONCILE_WALK_SEED makes it another. Slurm keeps its
own time, so a seed may not repeat a walk exactly: a failure prints the steps that were taken.
"""

import os
from contextlib import closing

import pytest

from tests.lab.campus.farm import Farm
from tests.lab.campus.walk import Walk

STEPS = int(os.environ.get("RECONCILE_WALK_STEPS", "100"))
SEED = int(os.environ.get("RECONCILE_WALK_SEED", "1"))


@pytest.fixture
def walk(site, campus):
    with closing(Farm()) as farm:
        yield Walk(site, campus, farm, SEED)


def test_no_work_is_lost_no_node_shared_and_no_hold_lifted_whatever_happens(walk):
    try:
        for _ in range(STEPS):
            walk.take()
        walk.take("settle")
    finally:
        print(*(f"{i:4} {step}" for i, step in enumerate(walk.steps)), sep="\n")
        print(f"Seed {SEED}. --check was confirmed {walk.confirmed} times. The last run said:")
        print(walk.output)
        print(walk.campus.run("squeue", "-o", "%i %P %t %N %r"), walk.campus.fences())


def test_the_oracle_sees_each_broken_promise(walk):
    campus, farm, oracle = walk.campus, walk.farm, walk.oracle
    for pool in walk.pools:
        pool.split = {"farm": 1}
    with pytest.raises(AssertionError, match="farm has 0 of cpus in service, not 1"):
        oracle.confirm(walk.pools)
    killed, held = campus.occupy("c01"), campus.submit("--hold")
    oracle.jobs |= {killed, held}
    oracle.drains.add("c03")
    campus.run("scancel", killed)
    campus.wait_for(killed, "CANCELLED")
    campus.occupy("c02")
    for node in ("c02", "c04"):
        farm.do("add", node)
    with pytest.raises(AssertionError) as raised:
        oracle.look()
    for fault in (
        f"job {killed} ended as CANCELLED",
        f"job {held} is held",
        "c02 runs a Slurm job beside its worker",
        "c04 has a worker, and is open to Slurm",
        "the drain of c03 was lifted",
    ):
        assert fault in str(raised.value)
