import json
import os
import re

import pytest
import yaml

from tests.support.site import ROOT
from tests.support.waiting import until

NODES = ["n1", "n2"]
PATIENCE_S = 300
UNTIL_TOLD = "until rm /tmp/finish; do sleep 1; done"


def policy():
    return yaml.safe_load((ROOT / "policies/vagrant.yaml").read_text())


def all_in_slurm():
    whole = policy()
    whole["pools"]["main"]["split"] = {"batch": "100%", "worker": "0%"}
    return whole


def state(head, node):
    return head.run("sinfo -h -N -p all -n %s -o %s", node, "%T").stdout.strip()


def fenced(head):
    shown = head.check_output("scontrol --oneliner show reservation")
    return re.findall(r"^ReservationName=reconcile\S* .*? Nodes=(\S+)", shown, re.M)


def boot_ids(guests, names=NODES):
    read = "cat /proc/sys/kernel/random/boot_id"
    return {name: guests[name].check_output(read) for name in names}


def rebooted(guests, before):
    return [name for name, now in boot_ids(guests, before).items() if now != before[name]]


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


def apply_patiently(site, *options):
    """An emulated guest can take minutes to boot."""
    return json.loads(site.run("--yes", *options, "--format", "json", timeout=1200).stdout)


def test_a_busy_node_moves_to_the_worker_stays_there_through_a_reboot_and_returns(site, guests):
    head = guests["head"]
    site.policy(policy())
    jobs = [submit(head, node, UNTIL_TOLD) for node in NODES]
    for job in jobs:
        wait_for_job(head, job, "RUNNING")

    waiting = site.apply()
    (moved,) = (move["node"] for move in waiting["moves"])
    (stayed,) = set(NODES) - {moved}
    assert waiting["status"] == "waiting"
    assert fenced(head) == [moved]
    assert not has_worker(guests[moved])

    for node, job in zip(NODES, jobs, strict=True):
        guests[node].check_output("touch /tmp/finish")
        wait_for_job(head, job, "COMPLETED")
    assert site.apply("--wait", "2m")["status"] == "converged"
    assert (fenced(head), has_worker(guests[moved])) == ([moved], True)

    boots = boot_ids(guests, ["head", moved])
    guests.boot("reload", "head", moved)
    assert rebooted(guests, boots) == ["head", moved]
    until(lambda: state(head, moved) == "reserved", PATIENCE_S)
    assert (fenced(head), has_worker(guests[moved])) == ([moved], True)
    assert not has_worker(guests[stayed])
    kept_out = submit(head, moved, "true", partition="all")
    wait_for_job(head, submit(head, stayed, "true"), "COMPLETED")
    wait_for_job(head, kept_out, "PENDING")
    assert site.json("--check")["moves"] == []

    site.policy(all_in_slurm())
    assert site.apply("--wait", "2m")["status"] == "converged"
    assert (fenced(head), has_worker(guests[moved])) == ([], False)
    wait_for_job(head, kept_out, "COMPLETED")


@pytest.fixture
def strict_head(guests):
    """The controller, set to keep a node down once it has rebooted unasked."""
    head = guests["head"]
    line = "sudo sed -i /^ReturnToService/s/=.*/=%s/ /etc/slurm/slurm.conf; sudo scontrol reconfig"
    head.check_output(line, "1")
    yield head
    head.check_output(line, "2")


def test_a_node_reboots_on_its_way_to_the_worker_and_slurm_takes_it_back(site, guests, strict_head):
    head, boots, stepped = strict_head, boot_ids(guests), policy()
    # /run is emptied by a boot, so the health check passes only after both steps, in this order.
    stepped["groups"]["worker"] |= {
        "on_join": [{"command": "echo $RECONCILE_FROM | tee /run/from /var/tmp/from"}, "reboot"],
        "health": "test -e /var/tmp/from && test ! -e /run/from",
    }
    site.policy(stepped)
    (move,) = site.plan()["moves"]
    moved = move["node"]
    assert rebooted(guests, boots) == []

    assert apply_patiently(site, "--wait", "10m")["status"] == "converged"
    assert rebooted(guests, boots) == [moved]
    assert guests[moved].file("/var/tmp/from").content_string == "batch\n"
    assert has_worker(guests[moved]) and fenced(head) == [moved]

    site.policy(all_in_slurm())
    assert apply_patiently(site, "--wait", "10m")["status"] == "converged"
    wait_for_job(head, submit(head, moved, "true"), "COMPLETED")


def test_maintenance_reboots_the_idle_node_first_and_the_busy_one_after_its_job(
    site, guests, strict_head
):
    head, boots = strict_head, boot_ids(guests)
    patch = {
        "name": "patch",
        "nodes": "compute",
        "steps": [{"command": "touch /var/tmp/patched"}, "reboot"],
        "done_when": "test -e /var/tmp/patched",
        "at_once": 1,
    }
    site.policy(all_in_slurm() | {"maintenance": [patch]})
    job = submit(head, "n1", UNTIL_TOLD)
    wait_for_job(head, job, "RUNNING")

    apply_patiently(site)
    assert rebooted(guests, boots) == ["n2"]
    assert site.apply()["status"] == "waiting"
    assert fenced(head) == ["n1"]
    wait_for_job(head, submit(head, "n2", "true"), "COMPLETED")
    assert not guests["n1"].file("/var/tmp/patched").exists

    guests["n1"].check_output("touch /tmp/finish")
    wait_for_job(head, job, "COMPLETED")
    boots = boot_ids(guests)
    assert apply_patiently(site, "--wait", "10m")["status"] == "converged"
    assert rebooted(guests, boots) == ["n1"]
    assert fenced(head) == []
    wait_for_job(head, submit(head, "n1", "true"), "COMPLETED")
    site.run("--check")


@pytest.mark.skipif(not os.environ.get("RECONCILE_WINDOWS"), reason="needs RECONCILE_WINDOWS")
def test_the_windows_guest_joins_its_group(site, guests):
    assert site.apply("-p", ROOT / "policies/vagrant-windows.yaml")["status"] == "converged"
    assert "RUNNING" in guests["win1"].check_output("sc.exe query Worker")
    assert "AUTO_START" in guests["win1"].check_output("sc.exe qc Worker")
