import os

import pytest

from tests.support.site import ROOT
from tests.support.waiting import until

NODES = ["n1", "n2"]
PATIENCE_S = 300


def node_field(head, node, field):
    return head.check_output("sinfo -h -N -p all -n %s -o %s", node, field)


def batch(head):
    return head.check_output("sinfo -h -p batch -o %s", "%N")


def has_worker(guest):
    worker = guest.service("worker")
    assert worker.is_running == worker.is_enabled
    return worker.is_running


def submit(head, node, script, partition="batch"):
    line = "sbatch --parsable -D /tmp -p %s -w %s --wrap %s"
    return head.check_output(line, partition, node, script)


def wait_for_job(head, job, state):
    shown = f"scontrol show job {job}"
    until(lambda: f"JobState={state}" in head.check_output(shown), PATIENCE_S)


def test_a_busy_node_moves_to_the_worker_stays_there_through_a_reboot_and_returns(site, guests):
    head, policy = guests["head"], (ROOT / "policies/vagrant.yaml").read_text()
    site.policy(policy)
    jobs = [submit(head, node, "until [ -e /tmp/finish ]; do sleep 1; done") for node in NODES]
    for job in jobs:
        wait_for_job(head, job, "RUNNING")

    waiting = site.apply()
    (moved,) = (move["node"] for move in waiting["moves"])
    (stayed,) = set(NODES) - {moved}
    assert waiting["status"] == "waiting"
    assert node_field(head, moved, "%T") == "draining"
    assert not has_worker(guests[moved])

    for node, job in zip(NODES, jobs, strict=True):
        guests[node].check_output("touch /tmp/finish")
        wait_for_job(head, job, "COMPLETED")
    assert site.apply("--wait", "2m")["status"] == "converged"
    assert (batch(head), has_worker(guests[moved])) == (stayed, True)

    boots = [guests[name].check_output("uptime -s") for name in ("head", moved)]
    guests.boot("reload", "head", moved)
    for name, boot in zip(("head", moved), boots, strict=True):
        assert guests[name].check_output("uptime -s") > boot
    until(lambda: head.run("sinfo -h -n %s -o %s", moved, "%T").stdout == "drained\n", PATIENCE_S)
    assert node_field(head, moved, "%E").startswith("reconcile:")
    assert (batch(head), has_worker(guests[moved])) == (stayed, True)
    assert not has_worker(guests[stayed])
    kept_out = submit(head, moved, "true", partition="all")
    wait_for_job(head, submit(head, stayed, "true"), "COMPLETED")
    wait_for_job(head, kept_out, "PENDING")
    assert site.json("--check")["moves"] == []

    site.policy(policy.replace("batch: 50%, worker: 50%", "batch: 100%, worker: 0%"))
    assert site.apply("--wait", "2m")["status"] == "converged"
    assert (batch(head), has_worker(guests[moved])) == ("n[1-2]", False)
    wait_for_job(head, kept_out, "COMPLETED")


@pytest.mark.skipif(os.environ.get("RECONCILE_WINDOWS") != "1", reason="needs RECONCILE_WINDOWS=1")
def test_the_windows_guest_joins_its_group(site, guests):
    assert site.apply("-p", ROOT / "policies/vagrant-windows.yaml")["status"] == "converged"
    assert "RUNNING" in guests["win1"].check_output("sc.exe query Worker")
    assert "AUTO_START" in guests["win1"].check_output("sc.exe qc Worker")
