"""Lab hosts go off and are woken, with the real command, Slurm, and simulated BMCs."""

import signal
import subprocess

import pytest

from tests.lab.base import until
from tests.lab.servers.bmcs import PASSWORD, USER
from tests.lab.servers.slurm import STATE

SLURM = {"driver": "slurm", "controller": "head", "min": 0}


@pytest.fixture
def declare(site, slurm):
    def write(hosts, addresses, variable="reconcile_bmc", **power):
        slurm.update("PartitionName=a", "Nodes=")
        lines = (f"{name} {variable}={addresses[name]}" for name in hosts)
        site.inventory("\n".join(["head", "[compute]", *lines]))
        pools = {"main": {"share": "100%", "algorithm": "deadline"}}
        site.policy(
            {"version": 1, "nodes": "compute", "groups": {"b": SLURM}, "pools": pools}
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
    declare(hosts, bmc.addresses | {"h05": "127.0.0.1:1"}, **bmc.keys)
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
    assert "quarantined: power: check: its power can't be read" in reached["h05"]["detail"]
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
    assert "power: off" in history and "power: on" in history, history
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
    declare(hosts, card.addresses, "reconcile_mac", **card.keys)
    job = slurm.submit("-p", "b")
    site.apply("--wait", "2m")
    slurm.wait_for(job, "RUNNING")


def test_a_node_that_does_not_come_back_is_quarantined_and_the_sites_commands_are_told_of_it(
    rebootable, declare, site, slurm
):
    hosts = rebootable(1)
    folders = {name: f"b{host.folder}" for name, host in hosts.items()}
    commands = {
        "method": "commands",
        "status": "if [ -e ${RECONCILE_BMC#b}/stay-down ]; then echo off; else echo on; fi",
        "on": 'printf %s "$RECONCILE_NODE $RECONCILE_BMC_PASSWORD" >${RECONCILE_BMC#b}/asked',
    }
    declare(hosts, folders, **commands)
    site.apply()
    declare(hosts, folders, timeout="1s", **commands)
    slurm.submit("-p", "b")
    detail = outcomes(site.apply(code=1))["h01"]["detail"]
    assert detail.startswith("quarantined: power: on: its BMC says that it is still off")
    assert hosts["h01"].lines("asked") == [f"h01 {PASSWORD}"]
