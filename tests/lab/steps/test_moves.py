"""Nodes change hands through the site's steps, with the real command."""

import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab.base import scratch, until
from tests.lab.servers.slurm import STATE
from tests.support.site import ROOT

SLURM = {"driver": "slurm", "controller": "head", "min": 0}
PLAYBOOK, DEPLOY = {"ansible": "steps/play.yml"}, {"pyinfra": "steps/deploy.py"}
HEALTH = "echo health $RECONCILE_TO >>$LAB_FILES/steps"


def all_steps(health=HEALTH):
    return {"on_leave": [PLAYBOOK], "on_join": [DEPLOY, "reboot"], "health": health}


def held(site):
    return {node["name"]: node["reason"] for node in site.plan(code=None)["held"]}


def lock_is_free():
    return subprocess.run(["flock", "-n", STATE / "lab/lock", "true"]).returncode == 0


def test_twenty_nodes_go_to_kubernetes_and_back_as_one_batch_and_work_only_once_healthy(
    rebootable, runner, slurm, kubernetes
):
    hosts, gate = rebootable(20), scratch("gate") / "open"
    kubernetes.register(*hosts)
    steps = all_steps(f"{HEALTH}; until test -e {gate}; do sleep 0.5; done")
    groups = {"a": SLURM | steps, "pods": kubernetes.group("pods") | steps}

    def move(source, destination, has_started):
        site = runner(hosts, groups, {destination: "rest"})
        before = hosts["h01"].lines("steps")
        assert len(site.plan()["moves"][0]["steps"]) == 4 and hosts["h01"].lines("steps") == before
        with site.start("--yes", stdout=None, stderr=None) as run:
            try:
                checking = [f"health {destination}"]
                until(lambda: all(h.lines("steps")[-1:] == checking for h in hosts.values()), 300)
                assert not has_started() and slurm.fences().keys() == hosts.keys()
                assert all(kubernetes.fenced(name) for name in ("h01", "h20"))
            finally:
                gate.touch()
        gate.unlink()
        assert run.returncode == 0
        until(has_started)
        way = f"{source} {destination} 20"
        for host in hosts.values():
            assert host.lines("steps")[len(before) :] == [
                f"playbook {way}",
                f"deploy {way}",
                *checking,
            ]
        return site

    kubernetes.submit("serve", "pods")
    move("a", "pods", lambda: kubernetes.node_of("serve"))
    kubernetes.finish("serve")
    job = slurm.submit("-p", "a")
    site = move("pods", "a", lambda: slurm.job(job) == "RUNNING")

    assert all(len(set(host.lines("boots"))) == 3 for host in hosts.values())
    assert not slurm.fences() and not slurm.run("sinfo", "-hR")
    slurm.finish(job)
    assert site.plan()["status"] == "converged"
    actions = site.json("history")["runs"][0]["actions"]
    batches = [len(each["nodes"]) for each in actions if ":" in each.get("step", "")]
    assert batches == [20] * 4


def test_a_run_from_a_new_folder_finishes_after_a_kill_before_or_after_any_step(
    rebootable, runner, slurm
):
    """RECONCILE_KILLS=writes kills before and after every remote write too, which takes long."""
    hosts = rebootable(3)
    groups = {"a": SLURM | all_steps(), "b": SLURM | all_steps()}
    job = slurm.occupy("h03")
    dying = Path(__file__).with_name("dying.py")
    if os.environ.get("RECONCILE_KILLS") == "writes":
        dying = dying.parents[1] / "crashes/dying.py"
    for instant, home in enumerate(itertools.cycle("ba")):
        site = runner(hosts, groups, {home: "rest"})
        command = [sys.executable, dying, str(instant), "--ssh-config", site.ssh_config, "--yes"]
        first = subprocess.run(command, cwd=site.folder, env=os.environ | site.env)
        assert first.returncode in (0, -signal.SIGKILL)
        until(lock_is_free, timeout=30)

        runner(hosts, groups, {home: "rest"}).apply()
        assert {"h01", "h02"} <= set(slurm.members(home)) and slurm.fences().keys() <= {"h03"}
        assert slurm.state("h01") == slurm.state("h02") == "IDLE"
        assert hosts["h01"].lines("steps")[-1] == f"health {home}"
        assert len(hosts["h01"].lines("boots")) >= instant + 2
        if first.returncode == 0:
            break
    assert instant >= 8 and hosts["h03"].lines("steps") == []
    slurm.finish(job)


def test_a_playbook_ends_with_a_run_that_is_killed(rebootable, runner, slurm):
    hosts = rebootable(2)
    (hosts["h01"].folder / "quirk").write_text("exec flock $LAB_FILES/busy sleep 600\n")
    is_free = ["flock", "-n", hosts["h01"].folder / "busy", "true"]
    site = runner(["h01"], {"a": SLURM | {"on_leave": [PLAYBOOK]}, "b": SLURM}, {"b": "rest"})
    with site.start("--yes") as run:
        until(lambda: subprocess.run(is_free).returncode == 1)
        run.kill()
    until(lambda: subprocess.run(is_free).returncode == 0)
    assert slurm.fences() == {"h01": "at-b"}


@pytest.mark.parametrize(
    "step", [PLAYBOOK, DEPLOY, {"command": "test ! -e $LAB_FILES/quirk || . $LAB_FILES/quirk"}]
)
def test_a_step_that_fails_or_hangs_quarantines_that_node_alone(rebootable, runner, slurm, step):
    hosts = rebootable(3)
    (hosts["h01"].folder / "quirk").write_text("echo the disk is full >&2; exit 3\n")
    (hosts["h02"].folder / "quirk").write_text("sleep 600\n")
    limit = {"timeout": "4s" if "command" in step else "8s"}
    groups = {"a": SLURM, "b": SLURM | {"on_join": [step | limit]}}
    runner(hosts, groups, {"b": "rest"}).apply(code=1)

    site = runner(hosts, groups, {"b": "rest"})
    assert site.apply()["status"] == "stuck"
    reasons = held(site)
    assert reasons.keys() == slurm.fences().keys() == {"h01", "h02"}
    assert "the disk is full" in reasons["h01"] and "did not end within" in reasons["h02"]
    assert slurm.members("b") == ["h03"]

    (hosts["h01"].folder / "quirk").unlink()
    site.run("node", "add", "h01", "--yes")
    assert slurm.members("b") == ["h01", "h03"] and list(slurm.fences()) == ["h02"]


def test_a_node_that_does_not_come_back_is_quarantined_until_it_is_added(rebootable, runner, slurm):
    hosts = rebootable(2)
    (hosts["h01"].folder / "stay-down").touch()
    groups = {"a": SLURM, "b": SLURM | {"on_join": [{"reboot": True, "timeout": "10s"}]}}
    site = runner(hosts, groups, {"b": "rest"})
    site.apply(code=1)
    assert "did not come back within 10 s" in held(site)["h01"]
    assert slurm.members("b") == ["h02"]

    (hosts["h01"].folder / "stay-down").unlink()
    until(lambda: "unexpectedly rebooted" in slurm.reason("h01"))
    site.run("node", "add", "h01", "--yes")
    slurm.finish(slurm.occupy("h01", "-p", "b"))


@pytest.mark.parametrize("step", [PLAYBOOK, DEPLOY])
def test_an_unknown_host_key_is_refused_whatever_the_site_says(rebootable, runner, ssh, step):
    hosts = rebootable(2)
    lax = "ansible_ssh_common_args='-o StrictHostKeyChecking=no'\nansible_host_key_checking=false"
    site = runner(hosts, {"a": SLURM, "b": SLURM | {"on_join": [step]}}, {"b": "rest"})
    site.inventory(f"head\n[compute]\nh01\nh02\n[compute:vars]\n{lax}\n")
    known = ssh.known_hosts.read_text().splitlines(keepends=True)
    ssh.known_hosts.write_text("".join(line for line in known if "[127.2.0.1]" not in line))
    site.apply(code=1)
    assert list(held(site)) == ["h01"] and hosts["h01"].lines("steps") == []
    assert hosts["h02"].lines("steps")


def test_the_examples_work_and_a_secret_in_a_steps_output_is_stored_nowhere(rebootable, runner):
    hosts, root = rebootable(2), scratch("scratch")
    (root / "h01/a").mkdir(parents=True)
    leak = [{"hosts": "all", "gather_facts": False, "tasks": [{"raw": "echo {{ token }}; false"}]}]
    leak[0]["tasks"][0]["when"] = "inventory_hostname == 'h02'"
    groups = {
        "a": SLURM | {"on_leave": [{"ansible": str(ROOT / "examples/steps/wipe.yml")}]},
        "b": SLURM
        | {
            "on_join": [
                {"pyinfra": str(ROOT / "examples/steps/prepare.py")},
                {"ansible": "leak.yml"},
            ]
        },
    }
    variables = f"token=hunter2hunter2\nscratch_root={root}/{{{{ inventory_hostname }}}}"
    site = runner(hosts, groups, {"b": "rest"}, variables)
    site.write("leak.yml", json.dumps(leak))
    said = site.run("--yes", "-v", code=1)
    assert [path.name for path in (root / "h01").iterdir()] == ["b"]
    assert "may hold a secret" in held(site)["h02"]
    stored = b"".join(path.read_bytes() for path in STATE.rglob("*") if path.is_file())
    assert b"hunter2" not in stored + (said.stdout + said.stderr).encode()


def test_no_step_runs_while_jobs_of_a_reservation_could_pass_the_fence(rebootable, runner, slurm):
    hosts = rebootable(1)
    host, member = hosts["h01"], "$LAB_FILES/member"
    worker = {"check": f"test -e {member}", "add": f"touch {member}", "remove": f"rm {member}"}
    wipe = {"on_leave": [{"command": "echo wiped >>$LAB_FILES/steps"}]}
    groups = {"a": SLURM, "farm": {"driver": "command", "stop_is_safe": True} | worker | wipe}
    site = runner(hosts, groups, {"farm": "rest"})
    assert site.json("--yes")["status"] == "converged"

    # The first reservation can't pass the fence, and must not hide the one that can.
    slurm.reserve("course", "h01", "StartTime=now+2minutes", "Duration=1")
    slurm.reserve("works", "h01", "StartTime=now+5minutes", "Flags=MAINT")
    waiting = site.json("--yes", code=None)
    assert waiting["status"] == "waiting" and "reservation works" in json.dumps(waiting["moves"])
    assert host.lines("steps") == [] and "h01" in slurm.fences()

    slurm.run("scontrol", "delete", "ReservationName=works")
    site.json("--yes", code=None)
    assert host.lines("steps") == ["wiped"] and not slurm.fences()
