"""Our reservation on real Slurm: what it keeps out, and what can't lift it."""

import subprocess
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from reconciler.drivers.interface import Fences
from reconciler.model.fleet import Node
from reconciler.model.snapshot import Cutoff
from tests.lab.base import until
from tests.support.slurm import NODES, errors, intercepting, looked, moves, observe, slurm_driver

OLD_MARK = "reconcile: moving to render"


def lend(driver, nodes, source="a"):
    leaving = moves(nodes, source, "render")
    assert not errors(driver.drain(leaving))
    seen = driver.remove(leaving)
    assert not errors(seen)
    return seen


def passed_over(slurm, job):
    """Whether the scheduler has looked at the job, and left it waiting."""
    until(lambda: slurm.job(job) == "RUNNING" or slurm.job(job, "Reason") != "None")
    return slurm.job(job) == "PENDING"


def test_a_lent_node_stays_listed_and_starts_nothing_until_it_is_back(each_slurm):
    slurm = each_slurm
    driver = looked(slurm)
    seen = lend(driver, "n1")["n1"]
    assert (seen.groups, seen.listed_in, seen.fenced_for, seen.open) == (
        (),
        ("a",),
        "render",
        False,
    )
    slurm.drain("n[1-8]", "upgrade")
    slurm.reconfigure()
    slurm.update("NodeName=n[1-8]", "State=RESUME")
    slurm.await_nodes()
    jobs = [slurm.submit("-p", "a", "-N4"), slurm.submit("-p", "all", "-w", "n1", "-t", "1")]
    assert all(passed_over(slurm, job) for job in jobs)
    assert not observe(driver).nodes["n1"].held

    seen = driver.add(moves("n1", "render", "a"))["n1"]
    assert (seen.groups, seen.open, seen.held, seen.error) == (("a",), True, "", "")
    assert "reconcile" not in slurm.run("scontrol", "show", "reservation")
    for job in jobs:
        slurm.finish(job)


def test_slurm_swaps_no_node_of_a_fence_and_others_may_reserve_the_same_nodes(each_slurm):
    slurm = each_slurm
    driver = looked(slurm)
    lend(driver, "n1 n2 n3")
    slurm.update("NodeName=n1", "State=DOWN", "Reason=fan")
    slurm.drain("n2", "bad DIMM")
    slurm.reserve("course", "n[3-4]", "StartTime=now+1day")
    slurm.occupy("n5")
    lend(driver, "n4")
    assert slurm.fences() == dict.fromkeys(NODES[:4], "at-render")
    assert not errors(driver.add(moves("n3", "render", "b")))
    assert slurm.fences() == dict.fromkeys(("n1", "n2", "n4"), "at-render")
    assert not observe(driver).nodes["n3"].held


def test_a_node_is_never_open_on_its_way_through_several_fences(slurm, tmp_path):
    log = tmp_path / "log"
    look = "$real -o show reservation | grep -c ' Nodes=n1 '; $real show node n1 | grep -o 'ns=.,'"
    script = f"case $1 in create | update | delete) echo $({look}) >>{log};; esac"
    driver = looked(slurm, intercepting(slurm, tmp_path, script))
    driver.drain(moves("n1", "a", "render"))
    log.unlink()
    assert driver.drain(moves("n1", "a", None))["n1"].fenced_for == ""
    driver.remove(moves("n1", "a", None))
    driver.drain(moves("n1", None, "b"))
    assert slurm.fences() == {"n1": "at-b"}
    driver.add(moves("n1", None, "b"))
    before_each_write = log.read_text().splitlines()
    assert not any(line.startswith("0") for line in before_each_write)
    assert before_each_write[-1] == "1 ns=b," and not slurm.fences()


def test_a_job_that_starts_just_before_the_fence_is_seen_and_named(slurm, tmp_path):
    job = slurm.submit("-p", "all", "-w", "n1", "-t", "30", "--hold")
    start = f"$real release {job}; until squeue -ht RUNNING | grep -q .; do sleep 0.1; done"
    driver = looked(slurm, intercepting(slurm, tmp_path, f'[ "$1" != create ] || {{ {start}; }}'))
    seen = driver.drain(moves("n1", "a", "render"))["n1"]
    assert seen.busy and seen.awaited.startswith(f"job {job} of root ends by ")


def test_a_fence_that_ends_soon_or_is_doubled_is_written_again(each_slurm):
    driver = looked(each_slurm)
    assert not lend(driver, "n1")["n1"].refence
    each_slurm.update("ReservationName=reconcile-00000000-at-render", "EndTime=now+2days")
    assert "ends soon" in observe(driver).nodes["n1"].refence
    assert not driver.drain(moves("n1", "render", "render"))["n1"].refence

    each_slurm.reserve("reconcile-00000000-to-b", "n1", "Flags=OVERLAP")
    assert "two fences" in observe(driver).nodes["n1"].refence
    driver.drain(moves("n1", "render", "render"))
    assert each_slurm.fences() == {"n1": "at-render"}


def test_another_fleets_fence_is_held_stuck_and_left_alone(slurm):
    lend(looked(slurm, fences=Fences("0123abcd")), "n1")
    driver = looked(slurm)
    for step in (driver.drain, driver.remove, driver.add):
        seen = step(moves("n1", "a", "b"))["n1"]
        assert "another fleet" in seen.held and "reconcile-0123abcd-at-render" in seen.stuck
    assert slurm.fences() == {"n1": "at-render"} and "n1" in slurm.members("a")


def test_an_active_reservation_holds_a_node_unless_it_is_behind_our_fence(each_slurm):
    slurm = each_slurm
    driver = looked(slurm)
    lend(driver, "n1")
    driver.drain(moves("n2", "a", "render"))
    slurm.reserve("works", "n[1-4]", "Flags=MAINT")
    seen = observe(driver).nodes
    assert [seen[name].held for name in NODES[:3]] == ["", "", "in reservation works"]
    assert seen["n1"].reservation.groups == ("a", "b", None)

    # Slurm lets the jobs of a MAINT reservation through.
    assert seen["n2"].breach.in_s <= 0 and "reservation works" in seen["n2"].breach.reason
    job = slurm.occupy("n1", "--reservation=works", "-t", "1")
    assert f"job {job} of root" in observe(driver).nodes["n1"].stuck

    home = driver.add(moves("n1 n2", "render", "a"))
    assert all(seen.open and not (seen.held or seen.error) for seen in home.values())
    driver.drain(moves("n3", "a", "render") + moves("n4", "a", None, "manual"))
    assert slurm.fences() == {"n4": "to-spare"}


def test_the_next_reservation_says_where_a_node_may_be(slurm):
    slurm.reserve("nightly", "n[1-2]", "StartTime=now+2hours", "Duration=5", "Flags=DAILY")
    slurm.reserve("course", "n1", "StartTime=now+1hours", "Duration=5", "PartitionName=a")
    seen = observe(slurm_driver(slurm.env)).nodes
    assert [
        (seen[n].held, seen[n].reservation.name, seen[n].reservation.groups) for n in NODES[:2]
    ] == [
        ("", "course", ("a",)),
        ("", "nightly", ("a", "b", None)),
    ]


def test_a_retired_node_leaves_its_partition_and_its_fence_even_when_it_is_down(slurm):
    lend(looked(slurm), "n1")
    slurm.update("NodeName=n1", "State=DOWN", "Reason=fan")
    driver = looked(slurm, nodes=[Node("n1", retire=True), *NODES[1:]])
    assert observe(driver).nodes["n1"].groups == ("a",)
    for step in (driver.remove, driver.add):
        assert not errors(step(moves("n1", "a", None, "retire")))
    assert (slurm.members("a"), slurm.fences(), slurm.reason("n1")) == (list(NODES[1:4]), {}, "fan")


def test_only_an_inherited_node_with_the_exact_reason_is_taken_over(each_slurm):
    slurm = each_slurm
    slurm.update("PartitionName=a", "Nodes=n[2-4]")
    slurm.drain("n[1-4]", OLD_MARK)
    slurm.drain("n5", f"{OLD_MARK}, and its fan is broken")
    driver = looked(slurm, fences=Fences(inherited={"n1", "n2", "n3", "n5"}))
    seen = observe(driver).nodes
    assert [name for name in seen if seen[name].drained and seen[name].refence] == list(NODES[:3])
    assert [name for name in seen if seen[name].held] == ["n4", "n5"]
    assert "release 0.1" in seen["n4"].stuck and not seen["n5"].stuck

    assert not errors(driver.drain(moves("n1 n2 n4 n5", "a", "render")))
    assert not errors(driver.add(moves("n3", "a", "b")))
    assert slurm.fences() == {"n1": "at-render", "n2": "to-render"}
    assert [name for name in NODES if "DRAIN" in slurm.state(name)] == ["n4", "n5"]


@pytest.mark.parametrize("step", ["drain", "add"])
def test_an_old_drain_stays_if_the_fence_is_refused(slurm, tmp_path, step):
    slurm.drain("n1", OLD_MARK)
    env = intercepting(slurm, tmp_path, '[ "$1" != create ] || exit 1')
    driver = looked(slurm, env, fences=Fences(inherited={"n1"}))
    assert errors(getattr(driver, step)(moves("n1", "a", "b")))
    assert slurm.reason("n1") == OLD_MARK


def test_an_old_drain_stays_while_it_alone_keeps_a_lent_node_powered(slurm_of):
    slurm = slurm_of("24.11")
    power = "SuspendProgram=/bin/true\nResumeProgram=/bin/true\nSuspendTime=9999\n"
    slurm.configure(f"{power}SuspendExcStates=DRAIN")
    slurm.update("PartitionName=a", "Nodes=n[2-4]")
    slurm.drain("n1", OLD_MARK)
    driver = looked(slurm, fences=Fences(inherited={"n1"}))
    seen = driver.drain(moves("n1", "render", "render"))["n1"]
    assert not seen.error and "RESERVED to SuspendExcStates" in seen.stuck
    assert (slurm.fences(), slurm.reason("n1")) == ({"n1": "at-render"}, OLD_MARK)


def test_power_saving_on_a_nodes_own_line_keeps_it_from_being_lent(slurm_of):
    slurm = slurm_of("26.05")
    power = "SuspendProgram=/bin/true\nResumeProgram=/bin/true"
    slurm.configure(power, node_settings="SuspendTime=9999")
    assert "power saving" in observe(slurm_driver(slurm.env)).nodes["n1"].anchored


def test_fences_that_are_private_make_the_cluster_unknown(slurm):
    slurm.configure("PrivateData=reservations")
    driver = looked(slurm)
    lend(driver, "n1")
    driver.context.runner.user = "nobody"
    seen = observe(driver)
    assert not seen.nodes and "PrivateData=reservations" in seen.problems[0].message


def test_groups_are_said_to_refuse_wide_jobs_just_where_slurm_does(each_slurm):
    wide = ["sbatch", "-p", "a", "-N5", "-o", "/dev/null", "--wrap", "true"]
    refused = bool(subprocess.run(wide, env=each_slurm.env, capture_output=True).returncode)
    driver = slurm_driver(each_slurm.env)
    assert observe(driver).refuses_wide == (("a", "b") if refused else ())
    assert any("wider than" in each.message for each in driver.diagnose(NODES)) == refused


def test_a_cutoff_outlasts_a_loan_and_lets_only_short_jobs_start(each_slurm):
    slurm, soon = each_slurm, datetime.now(UTC).replace(microsecond=0) + timedelta(hours=2)
    driver, cutoff = looked(slurm), Cutoff(soon, "render")
    for node in ("n1", "n2"):
        marking = [replace(move, cutoff=cutoff) for move in moves(node, "a", "a", "prepare")]
        assert not errors(driver.cut_off(marking))
    lend(driver, "n1")
    seen = driver.add(moves("n1", "render", "b"))["n1"]
    assert (seen.groups, seen.open, seen.held, seen.cutoff) == (("b",), True, "", cutoff)
    long = slurm.submit("-p", "all", "-w", "n1", "-t", "3:00:00")
    assert passed_over(slurm, long)
    slurm.finish(slurm.occupy("n2", "-t", "1:00:00"))

    assert not errors(driver.cut_off(moves("n1 n2", "a", "a", "prepare")))
    assert "reconcile" not in slurm.run("scontrol", "show", "reservation")
    slurm.wait_for(long, "RUNNING")
