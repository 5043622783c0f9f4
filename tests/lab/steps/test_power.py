"""Lab hosts go off and are woken, with the real command, Slurm, and simulated BMCs."""

import signal
import subprocess
from copy import copy

import pytest

from tests.lab.base import scratch, until
from tests.lab.servers.bmcs import PASSWORD, USER
from tests.lab.servers.kubernetes import READY
from tests.lab.servers.slurm import STATE

SLURM = {"driver": "slurm", "controller": "head", "min": 0}


@pytest.fixture
def declare(site, slurm):
    def write(hosts, addresses, variable="reconcile_bmc", group=SLURM, **power):
        slurm.update("PartitionName=a", "Nodes=")
        lines = (f"{name} {variable}={addresses[name]}" for name in hosts)
        site.inventory("\n".join(["head", "kube", "[compute]", *lines]))
        pools = {"main": {"share": "100%", "algorithm": "deadline"}}
        site.policy(
            {"version": 1, "nodes": "compute", "groups": {"b": group}, "pools": pools}
            | {"state": {"host": "head", "path": str(STATE / "lab")}}
            | {"power": {"off_after": "0s", **power}}
        )
        site.env["RECONCILE_BMC_CREDENTIALS"] = f"{USER}:{PASSWORD}"

    return write


def outcomes(run):
    return {each["node"]: each["outcome"] for each in (*run["moves"], *run["repairs"])}


def on(hosts):
    return [name for name, host in hosts.items() if host.is_on]


@pytest.mark.parametrize("method", ["redfish", "ipmi"])
def test_idle_nodes_go_off_and_a_queued_job_wakes_one_and_runs(
    rebootable, bmcs, declare, site, slurm, ssh, method
):
    hosts = rebootable(5)
    bmc = bmcs(method, list(hosts.values())[:4])
    # ipmitool takes seconds to give up on a BMC, so there h05 has the BMC of a machine that is off.
    if method == "ipmi":
        (stranger := copy(hosts["h05"])).folder = scratch("stranger")
        (stranger.folder / "stay-down").touch()
        bmcs(method, [stranger])
    wrong = {"redfish": "127.0.0.1:1", "ipmi": hosts["h05"].address}[method]
    declare(hosts, bmc.addresses | {"h05": wrong}, **bmc.keys)
    work = slurm.occupy("h03", "-p", "all")
    login = ["ssh", "-F", ssh.config, "-tt", "h04", "who; sleep infinity"]
    with subprocess.Popen(login, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as user:
        try:
            assert b"root" in user.stdout.readline()
            run = site.apply(code=1)
        finally:
            user.kill()
    reached = outcomes(run)
    assert on(hosts) == ["h03", "h04", "h05"], reached
    assert reached["h04"] == {"state": "yielded", "detail": "root is logged in"}
    why = {"redfish": "its power can't be read", "ipmi": "it answers, but its BMC says"}[method]
    assert f"quarantined: power: check: {why}" in reached["h05"]["detail"]
    assert slurm.job(work) == "RUNNING" and sorted(slurm.fences()) == ["h01", "h02", "h05"]
    assert site.plan(code=None)["off"] == ["h01", "h02"]

    slurm.drain("h01", "new DIMM")
    slurm.drain("h04", "mine")
    slurm.update("NodeName=h02", "State=DOWN", "Reason=Not responding")
    job = slurm.submit("-p", "b", "--exclusive")
    woken = site.apply("--wait", "2m", code=None)
    assert outcomes(woken)["h02"]["state"] == "done", woken
    slurm.wait_for(job, "RUNNING")
    assert slurm.members("b") == ["h02"] and len(hosts["h02"].lines("boots")) == 2
    assert not hosts["h01"].is_on and slurm.reason("h01") == "new DIMM"

    history = site.run("history", "h02").stdout
    stored = b"".join(path.read_bytes() for path in STATE.rglob("*") if path.is_file()).decode(
        "latin-1"
    )
    assert "power off" in history and "power: on" in stored, history
    assert PASSWORD[:6] not in stored + history + str(run)


def test_doctor_finds_a_bmcs_one_system_and_trusts_no_unknown_certificate(
    rebootable, bmcs, declare, site
):
    hosts = rebootable(1)
    bmc = bmcs("redfish", hosts.values())
    declare(hosts, {"h01": "127.0.0.1:8443"}, method="redfish")
    assert "certificate" in site.run("doctor", code=1).stdout
    declare(hosts, {"h01": "127.0.0.1:8443"}, **bmc.keys)
    assert "power can't be read" not in site.run("doctor", code=None).stdout


def test_wake_on_lan_and_a_kill_while_a_node_goes_off(rebootable, bmcs, declare, site, slurm):
    hosts = rebootable(1)
    card = bmcs("wake_on_lan", hosts.values())
    declare(hosts, card.addresses, "reconcile_mac", **card.keys)
    with site.start("--yes") as run:
        try:
            until(lambda: not on(hosts))
        finally:
            run.send_signal(signal.SIGKILL)
    until(lambda: subprocess.run(["flock", "-n", STATE / "lab/lock", "true"]).returncode == 0)
    declare(hosts, card.addresses, "reconcile_mac", timeout="2s", **card.keys)
    assert outcomes(site.apply())["h01"]["state"] == "done" and not on(hosts)
    assert "switched off by reconcile" in site.run("doctor").stdout
    declare(hosts, card.addresses, "reconcile_mac", **card.keys)
    job = slurm.submit("-p", "b")
    site.apply("--wait", "2m")
    slurm.wait_for(job, "RUNNING")


def test_a_pod_wakes_a_node_by_the_sites_commands_and_one_that_stays_off_is_quarantined(
    rebootable, declare, site, kubernetes
):
    hosts = rebootable(3)
    kubernetes.register(*hosts)
    folders = {name: f"b{host.folder}" for name, host in hosts.items()}
    down = "${RECONCILE_BMC#b}/stay-down"
    commands = {
        "method": "commands",
        "status": f"if [ -e {down} ]; then echo off; else echo on; fi",
        "on": f'test $RECONCILE_NODE != h02 && test "$RECONCILE_BMC_USER" = {USER} && rm {down}',
    }
    declare(hosts, folders, group=kubernetes.group("pods"), **commands)
    site.apply()
    assert not on(hosts)
    for name in hosts:
        kubernetes.set_status("node", name, conditions=[{"type": "Ready", "status": "Unknown"}])
    kubernetes.kubectl("cordon", "h03")
    for pod in ("first", "second", "third"):
        kubernetes.submit(pod, "pods", cpu="8")
    until(lambda: len(site.plan()["moves"]) == 2)
    with site.start("--yes", "--wait", "2m") as run:
        until(lambda: hosts["h01"].is_on and hosts["h01"].answers())
        assert not kubernetes.members("pods")
        kubernetes.set_status("node", "h01", conditions=READY)
        said, _ = run.communicate(timeout=120)
    assert kubernetes.members("pods") == on(hosts) == ["h01"], said
    until(lambda: "h01" in map(kubernetes.node_of, ("first", "second", "third")))
    [stuck] = [each for each in site.plan(code=None)["stuck"] if each["subject"] == "h02"]
    assert stuck["reason"].startswith("quarantined: power: on: it can't be switched on: exit 1")
    assert kubernetes.cordoned("h03")
