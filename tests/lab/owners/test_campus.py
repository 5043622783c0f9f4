"""The physicists' GPU nodes, lent and recalled on the real campus site through the real command.

With RECONCILE_REAL_TIME=1 no borrower's job ends before Slurm's own time limit ends it.
"""

import json
import os
import time
from datetime import datetime

import pytest

from tests.lab.base import until
from tests.lab.campus.farm import Farm
from tests.lab.servers.campus import HOSTS

OWNED = ["g03", "g04", "g05", "g06"]
REAL_TIME = bool(os.environ.get("RECONCILE_REAL_TIME"))
WHOLE = ("--gres=gpu:4",)


@pytest.fixture
def farm():
    made = Farm()
    yield made
    made.close()


def declare(site, groups, split=None, physics=(), **loans):
    # Jobs ask for nodes at once, and don't first wait for those that have only just begun.
    partition = {"driver": "slurm", "controller": "head", "move_time": "0s"}
    owner = {"nodes": "physics_nodes", "owns": "physics_nodes", "loans": {"after": 0} | loans}
    groups = {"physics": owner | dict(physics), "gpu": {}} | groups
    pool = {"algorithm": "static", "split": split} if split else {"algorithm": "deadline"}
    site.inventory(HOSTS)
    site.policy(
        {
            "version": 1,
            "nodes": "a100:physics_nodes",
            "groups": {n: g if "driver" in g else partition | g for n, g in groups.items()},
            "pools": {"main": {"share": "100%", **pool}},
            "guards": {"min_stay": 0},
        }
    )


def borrowed(campus):
    return sorted(set(campus.members("gpu")) & set(OWNED))


def cycles(site, done):
    """Apply until `done`. Gives the longest cycle, in seconds."""
    longest = 0

    def cycle():
        nonlocal longest
        began = time.monotonic()
        site.apply(code=None)
        longest = max(longest, time.monotonic() - began)
        return done()

    until(cycle, 240)
    return longest


def when(campus, job, field):
    return datetime.fromisoformat(campus.job(job, field)).timestamp()


def test_idle_nodes_are_lent_recalled_in_time_and_end_at_home(site, each_campus, farm):
    campus, recall_s = each_campus, 60
    renders = site.write("renders.json", "[]")
    service = farm.group() | {"nodes": "physics_nodes", "demand": {"file": renders.name}}
    service |= {"sla": "30d", "max": 1}
    # Work that is not Slurm's is stopped at the recall, which only the long form waits for.
    service |= {} if REAL_TIME else {"drain_timeout": "1s"}
    declare(site, {"farm": service}, max="75%", recall=f"{recall_s}s")
    for node in ("g01", "g02"):
        campus.occupy(node, "-p", "gpu", *WHOLE)
    too_long = campus.submit("-p", "gpu", "-t", "60", "--gres=gpu:1", "--array=1-9")
    assert not site.plan()["moves"]

    renders.write_text(
        json.dumps([{"id": "shot", "exclusive": True, "deadline": "2020-01-01T00:00Z"}])
    )
    short = campus.submit("-p", "gpu", "-t", "1", "--gres=gpu:2", "--array=1-12", user="u2")
    site.apply()
    [worker] = farm.workers()
    farm.do("render", worker)
    renders.write_text(json.dumps([{"id": "next", "exclusive": True, "count": 9}]))
    until(lambda: len(campus.run("squeue", "-hr", "-t", "R", "-j", short).splitlines()) == 4)
    assert campus.job(too_long) == "PENDING"
    assert campus.members("physics") == OWNED
    assert campus.fences() == dict.fromkeys(borrowed(campus), "max-60s") | {worker: "at-farm"}
    plan = site.plan()
    assert (len(borrowed(campus)), plan["moves"], plan["repairs"], plan["held"]) == (2, [], [], [])

    widest = campus.submit("-p", "physics", "-N4", "-t", "3-0", *WHOLE, user="owner1")
    recalls = site.apply(code=None)["moves"]
    assert [move["cause"] for move in recalls] == ["recall"] * 3
    ends = campus.run("squeue", "-hr", "-t", "R", "-j", short, "-o", "%e").split()
    assert max(datetime.fromisoformat(end).timestamp() for end in ends) <= time.time() + recall_s
    if not REAL_TIME:
        campus.run("scancel", "--state=RUNNING", short)
    cycle_s = cycles(site, lambda: campus.job(widest) == "RUNNING")
    waited_s = when(campus, widest, "StartTime") - when(campus, widest, "SubmitTime")
    print(f"Slurm {campus.version}: waited {waited_s:.0f} s, with cycles of up to {cycle_s:.1f} s")
    assert "PENDING" in campus.job(short)
    assert farm.record() == [f"{worker}: its task was killed"]

    campus.finish(widest)
    renders.write_text("[]")
    cycles(site, lambda: len(borrowed(campus)) == 3)
    campus.run("scancel", short, too_long)
    cycles(site, lambda: not borrowed(campus))
    assert (campus.members("physics"), campus.fences(), farm.workers()) == (OWNED, {}, {})
    assert [campus.state(node) for node in OWNED] == ["IDLE"] * 4
    assert site.plan()["status"] == "converged"


def test_a_scavenger_on_a_lent_node_keeps_no_owner_waiting(site, campus):
    declare(site, {}, {"gpu": 4, "physics": 2}, recall="1h")
    site.apply()
    for node in borrowed(campus):
        campus.occupy(node, "-p", "scavenger", "--exclusive", user="u2")
    widest = campus.submit("-p", "physics", "-N4", "-t", "3-0", *WHOLE, user="owner1")
    site.apply()
    campus.wait_for(widest, "RUNNING")


def test_a_scavenged_node_is_lent_and_goes_home_under_a_job_that_asked_for_no_gpu(site, campus):
    declare(site, {}, max=1)
    scavenger = campus.occupy("g03", "-p", "scavenger", "--exclusive", user="u2")
    campus.occupy("g04", "-p", "physics", user="owner1")
    campus.occupy("g04", "-p", "scavenger", user="u2")
    for node in ("g05", "g06"):
        campus.drain(node, "bad GPU")
    for node in ("g01", "g02"):
        campus.occupy(node, "-p", "gpu")
    guest = campus.submit("-p", "gpu", "--exclusive")
    assert [move["node"] for move in site.apply()["moves"]] == ["g03"]
    campus.wait_for(guest, "RUNNING")
    assert campus.job(scavenger, "RestartCnt") == "1"

    declare(site, {}, max=0)
    [move] = site.apply()["moves"]
    assert move["reason"] == "physics owns it, and doesn't lend it to gpu"
    assert (borrowed(campus), campus.job(guest)) == ([], "RUNNING")


def test_a_loans_marks_are_mended_and_follow_the_policy(site, campus):
    split = {"gpu": 4, "physics": 2}
    declare(site, {}, split, recall="1h")
    site.apply()
    first, second = lent = borrowed(campus)
    [limit] = set(campus.reservations()) - {"nightly"}
    campus.run("scontrol", "delete", f"ReservationName={limit}")
    campus.update("PartitionName=physics", f"Nodes-={first}")
    assert [move["node"] for move in site.apply()["repairs"]] == lent
    assert (campus.members("physics"), campus.fences()) == (OWNED, dict.fromkeys(lent, "max-3600s"))

    campus.drain(second, "bad DIMM")
    declare(site, {}, {"gpu": 3, "physics": 2}, recall="2h")
    site.apply()
    assert campus.fences() == {first: "max-7200s", second: "max-3600s"}
    assert campus.reason(second) == "bad DIMM"

    campus.update(f"NodeName={second}", "State=RESUME")
    campus.await_nodes()
    site.run("node", "remove", first, "--yes")
    declare(site, {}, {"gpu": 2, "physics": "rest"}, recall="2h")
    site.apply()
    assert (campus.fences(), borrowed(campus)) == ({first: "at-spare"}, [first])


def test_a_drain_timeout_requeues_what_it_can_and_cancels_the_rest(site, each_campus):
    campus = each_campus
    again = campus.occupy("g01", "-p", "gpu")
    once = campus.occupy("g01", "-p", "gpu", "--no-requeue")
    owners = campus.occupy("g03", "-p", "physics", user="owner1")
    declare(site, {"gpu": {"drain_timeout": "2s"}}, {"gpu": 2, "physics": 4})
    told = site.run("node", "remove", "g01", "--yes", "--wait", "2m").stdout
    assert f"cancelled job {once} and requeued job {again}" in told
    assert (campus.job(again, "RestartCnt"), campus.job(once)) == ("1", "CANCELLED")
    assert (campus.job(owners), campus.fences()) == ("RUNNING", {"g01": "at-spare"})
