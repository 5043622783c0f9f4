"""Nodes that Slurm has lent to a worker, among colleagues, through the real command."""

import pytest

from tests.lab.base import until
from tests.support.services import static_policy

HOME = {"a": "n1,n2,n3,n4", "b": "n5,n6,n7,n8"}
LENT = {"a": "n3,n4", "b": "n5,n6,n7,n8", "render": "n1,n2"}
PARTITION = {"driver": "slurm", "controller": "head"}


def waits(slurm, *options):
    job = slurm.submit(*options)
    until(lambda: slurm.job(job) == "RUNNING" or slurm.job(job, "Reason") != "None")
    return slurm.job(job) == "PENDING"


def splitting(mixed, site, render, **settings):
    site.inventory("head\n[compute]\nn[1:4] ansible_become=true\n")
    groups = {"a": PARTITION, "render": mixed.machines.group()}
    site.policy(static_policy(groups, {"a": "rest", "render": render}, **settings))
    return site


def test_resuming_every_node_opens_none_that_is_lent_and_a_deleted_fence_is_put_back(mixed):
    slurm = mixed.slurm
    mixed.site(LENT).apply()
    slurm.drain("n[1-8]", "upgrade")
    slurm.reconfigure()
    slurm.update("NodeName=n[1-8]", "State=RESUME")
    slurm.await_nodes()
    assert waits(slurm, "-p", "all", "-w", "n1")

    slurm.run("scancel", "--user=root")
    name = slurm.run("scontrol", "show", "reservation").split()[0]
    slurm.run("scontrol", "delete", name)
    mixed.site(LENT).apply()
    mixed.check_at_rest(LENT)


def test_a_drain_on_a_lent_node_is_kept_whatever_its_reason(mixed):
    mixed.site(LENT).apply()
    mixed.slurm.drain("n1", "reconcile: keep this one out")
    mixed.site(HOME).apply(code=None)
    assert mixed.slurm.reason("n1") == "reconcile: keep this one out"
    assert "n2" not in mixed.machines.members()


def test_a_second_policy_leaves_the_lent_nodes_of_the_first_closed(mixed, site):
    mixed.site(LENT).apply()
    site.inventory("head\n[compute]\nn[1:4]\n")
    state = {"host": "head", "path": str(site.folder / "state")}
    site.policy(static_policy({"a": PARTITION}, {"a": "100%"}, state=state))
    run = site.apply(code=None)
    mixed.slurm.await_nodes()
    assert waits(mixed.slurm, "-p", "all", "-w", "n1")
    assert run["status"] == "stuck" and "another fleet" in run["stuck"][0]["reason"]


def test_a_removed_node_starts_no_job_of_any_partition(mixed):
    site = mixed.site(HOME)
    site.run("node", "remove", "n3", "--yes")
    site.apply(code=None)
    mixed.slurm.await_nodes()
    assert waits(mixed.slurm, "-p", "all", "-w", "n3")
    site.run("node", "add", "n3", "--yes")
    mixed.check_at_rest(HOME)


def test_the_removal_of_a_reserved_node_is_recorded_and_the_next_run_carries_it_out(mixed):
    slurm, site = mixed.slurm, mixed.site(HOME)
    slurm.reserve("course", "n3")
    said = site.run("node", "remove", "n3", "--yes").stdout
    assert "The removal is on record" in said and "Nothing was changed" not in said
    slurm.run("scontrol", "delete", "ReservationName=course")
    site.apply(code=None)
    slurm.await_nodes()
    assert waits(slurm, "-p", "all", "-w", "n3")


@pytest.mark.parametrize(
    "booking",
    ["StartTime=now+6hours Duration=5 Flags=DAILY", "StartTime=now+1day Flags=MAINT"],
    ids=["nightly", "maintenance"],
)
def test_nodes_are_lent_while_a_reservation_of_them_all_is_hours_away(mixed, booking):
    mixed.slurm.reserve("works", "ALL", *booking.split())
    mixed.site(LENT).apply()
    mixed.check_at_rest(LENT)


def test_a_nightly_reservation_on_every_node_holds_back_no_move_between_partitions(mixed):
    mixed.slurm.reserve("nightly", "ALL", "StartTime=now+6hours", "Duration=5", "Flags=DAILY")
    homes = {"a": "n1,n2,n3", "b": "n4,n5,n6,n7,n8"}
    mixed.site(homes).apply()
    assert mixed.homes() == homes


def test_reserved_nodes_are_lent_last_and_are_back_before_their_reservation(mixed, site):
    slurm = mixed.slurm
    slurm.reserve("course", "n[1-2]", "StartTime=now+2days")
    splitting(mixed, site, 2).apply()
    assert mixed.machines.members() == ["n3", "n4"]
    slurm.reserve("soon", "n3", "StartTime=now+120")
    site.apply()
    assert "n3" not in mixed.machines.members() and "n3" not in slurm.fences()


def test_slurm_accepts_its_widest_job_while_a_node_is_lent(slurm_of, mixed, site):
    slurm = slurm_of("24.11")
    slurm.reset()
    splitting(mixed, site, 1).apply()
    job = slurm.submit("-p", "a", "-N4")
    splitting(mixed, site, 0).apply()
    slurm.finish(job)


def test_an_epilog_that_fails_during_our_drain_keeps_the_node_out(mixed, site):
    slurm = mixed.slurm
    slurm.configure("Epilog=/bin/false")
    job = slurm.occupy("n1")
    mixed.site(LENT).apply()
    slurm.gate(job).touch()
    until(lambda: slurm.state("n1").startswith("IDLE") and "COMPLETING" not in slurm.state("n1"))
    for homes in (LENT, HOME):
        mixed.site(homes).apply(code=None)
    assert "Epilog" in slurm.reason("n1") and mixed.machines["n1"].events() == []


def test_a_lent_node_whose_slurmd_comes_back_late_returns_to_service(mixed):
    slurm = mixed.slurm
    slurm.configure("ReturnToService=1")
    mixed.site(LENT).apply()
    slurm.stop_node("n1")
    # A timeout this short could down any node of a busy machine, so it lasts only until n1 is.
    patient = slurm.conf.read_text()
    slurm.conf.write_text(f"{patient}SlurmdTimeout=3\n")
    slurm.run("scontrol", "reconfigure")
    until(lambda: slurm.state("n1").startswith("DOWN"))
    slurm.conf.write_text(patient)
    slurm.start_node("n1")
    slurm.reconfigure()
    mixed.site(HOME).apply(code=None)
    assert mixed.machines.members() == []
    mixed.check_at_rest(HOME)
    slurm.finish(slurm.occupy("n1", "-p", "a"))


def test_a_lent_node_stays_closed_to_slurm_while_its_workers_check_cannot_connect(mixed, site):
    site.inventory("head\n[compute]\nn[1:2]\n")
    member, outage = site.folder / "member", site.folder / "outage"
    guard = f"if [ -e {outage} ]; then echo connection refused; exit 1; fi"
    hooks = {"check": f"{guard}; test -e", "add": f"{guard}; touch", "remove": "rm"}
    farm = {"driver": "command", "host": "head", "nodes": "n1", "stop_is_safe": True}
    farm |= {key: f"{command} {member}" for key, command in hooks.items()}
    site.policy(static_policy({"a": PARTITION, "farm": farm}, {"a": "rest", "farm": 1}))
    site.apply()
    outage.touch()
    for _ in range(2):
        run = site.apply(code=None)
        assert waits(mixed.slurm, "-p", "all", "-w", "n1")
    assert [(node["name"], node["state"]) for node in run["held"]] == [("n1", "unknown")]
