"""Desks that sleep, and whose users come back."""

import json
import select
import shutil
import subprocess
from datetime import UTC, datetime

import pytest

from reconciler.drivers.node_shell import NodeShell
from tests.lab.base import sh, until
from tests.lab.servers.studio import ASLEEP, LINUX_DESKS
from tests.lab.servers.systemd import Machines
from tests.lab.servers.windows import SERVICES, WINE

AWAKE = set(LINUX_DESKS[:18])
NIGHT_S = 10 * 3600


def everyone(group="render"):
    return {"algorithm": "static", "split": {group: "100%"}}


def asleep(result):
    return {node["name"] for node in result["held"] if node.get("asleep")}


class Programs:
    """Stand-ins for Windows' own, which Wine lacks: what tells them is a name and a session."""

    def __init__(self, windows):
        self._windows, self._running = windows, {}

    def start(self, name):
        drive = self._windows.drive
        shutil.copy(drive / "idle.exe", drive / f"{name}.exe")
        self._running[name] = process = subprocess.Popen(
            [WINE, rf"C:\{name}.exe"],
            env=self._windows.env | {"WINEDLLOVERRIDES": f"{name}.exe=n"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert select.select([process.stdout], [], [], 60)[0]

    def end(self, name):
        self._running.pop(name).communicate(timeout=60)


def test_thirty_desks_with_a_third_asleep_join_at_night_and_have_left_by_morning(
    studio, desks, windows_desks, workstation
):
    often_off = {"intermittent": True, "opt_out": "in-use"}
    groups = {
        "linux": desks.group(nodes="linux_desks"),
        "ws": Machines.group(nodes="workstations", **often_off),
        "win": windows_desks.group(nodes="windows_desks", **often_off),
    }
    dusk = studio.head.time + 3600
    hours = (datetime.fromtimestamp(at, UTC) for at in (dusk, dusk + NIGHT_S))
    when = dict(zip(("from", "to"), (f"{at:%H:%M}" for at in hours), strict=True))
    split = {"linux": "rest", "ws": 1, "win": 3}
    night = {
        "name": "night",
        "when": when | {"timezone": "UTC"},
        "pools": {"main": {"split": split}},
    }
    by_day = {"algorithm": "static", "split": dict.fromkeys(split, 0)}
    studio.declare("linux_desks:workstations:windows_desks", groups, by_day, schedules=[night])

    studio.head.pass_time(3700)
    joined = studio.apply()
    assert (joined["status"], len(joined["moves"])) == ("converged", 20)
    assert asleep(joined) == set(ASLEEP) and desks.having("worker") == AWAKE
    assert workstation.state("render") == "active enabled"
    assert windows_desks.state("render") == "Running Automatic"

    # Two users come back, one desk wakes, and another falls asleep as a member.
    programs = Programs(windows_desks)
    programs.start("explorer")
    workstation.log_in()
    desks.wake("d19")
    desks.sleep("d01")
    moves = studio.apply()["moves"]
    assert {move["node"]: move["to"] for move in moves} == {"w1": None, "ws1": None, "d19": "linux"}
    assert workstation.state("render") == "inactive disabled"
    assert windows_desks.state("render") == "Stopped Manual"
    programs.end("explorer")
    workstation.log_out()

    # In the morning all are drained in one run, though each is in the middle of a frame.
    working = AWAKE - {"d01"} | {"d19"}
    for name in working:
        desks.flag(name, "frame").touch()
    studio.head.pass_time(NIGHT_S)
    assert studio.apply()["status"] == "waiting" and desks.having("paused") == working
    for name in working:
        desks.flag(name, "frame").unlink()
    desks.wake("d01")
    assert studio.apply()["status"] == "converged" and not desks.having("worker")


@pytest.mark.parametrize("transport", ["paramiko", "openssh"])
def test_a_loop_sees_a_desk_fall_asleep_on_its_connection_and_puts_it_right_on_waking(
    studio, desks, transport
):
    studio.declare("d01:d02:d26", {"render": desks.group()}, everyone())
    log = studio.folder / "log"
    with log.open("w") as out:
        arguments = ("--yes", "--watch", "1s", "--format", "json", "--transport", transport)
        loop = studio.start(*arguments, stdout=out, stderr=out)
    try:
        until(lambda: "converged" in log.read_text())
        desks.sleep("d01")
        desks.flag("d02", "user").touch()
        until(lambda: desks.having("worker") == {"d01"})
        until(lambda: '"name":"d01"' in log.read_text())
        # It was switched off, and its worker doesn't start by itself.
        desks.flag("d01", "worker").unlink()
        desks.wake("d01", "d26")
        until(lambda: desks.having("worker") == {"d01", "d26"})
    finally:
        loop.terminate()
    assert loop.wait() == 0 and "failed" not in log.read_text()


def test_a_desk_that_is_slow_to_log_in_is_waited_for(studio, desks, ssh):
    ssh.serve("slow", settings="ForceCommand sleep 2; exec sh")
    studio.inventory("head\n[desks]\nslow\nd26")
    studio.declare("desks", {"render": desks.group()}, everyone())
    assert asleep(studio.apply()) == {"d26"} and desks.having("worker") == {"slow"}


def test_one_shot_runs_find_a_desk_whose_network_is_slow(studio, desks):
    studio.declare("d01", {"render": desks.group()}, everyone())
    address, port = "127.1.0.1", desks.sshd.port
    # Each connection's first SYN is lost, so the answer takes a second.
    rules = f"""table ip lossy {{
        set seen {{ type inet_service; flags dynamic; }}
        chain in {{
            type filter hook input priority 0
            ip daddr {address} tcp dport {port} tcp sport != @seen add @seen {{ tcp sport }} drop
        }}
    }}"""
    sh("nft", "-f", "-", input=rules)
    try:
        studio.apply()
        studio.head.pass_time(3600)
        studio.apply()
        studio.apply()
    finally:
        sh("nft", "delete", "table", "ip", "lossy")
    assert desks.having("worker") == {"d01"}


@pytest.mark.parametrize("transport", ["paramiko", "openssh"])
def test_desks_behind_a_bastion_are_told_from_those_that_sleep(studio, desks, ssh, transport):
    jump = f"Host d01 d26\n  ProxyJump head\n{ssh.config.read_text()}"
    studio.ssh_config = studio.write("ssh_config", jump)
    studio.declare("d01:d26", {"render": desks.group()}, everyone())
    assert asleep(studio.apply("--transport", transport)) == {"d26"}
    assert desks.having("worker") == {"d01"}


def test_with_every_desk_asleep_no_run_fails(studio, desks):
    studio.declare("d[19-26]", {"render": desks.group(min=2)}, everyone())
    assert "8 nodes asleep" in studio.run("--check").stdout
    assert "asleep or off" in studio.run("doctor").stdout


def opted_out_of(studio, nodes, one, other):
    """Which of the two built-in hooks say yes on a node, each in a group of its own."""
    words = {"in-use": one, "logged-in": other}
    groups = {word: group | {"opt_out": word} for word, group in words.items()}
    studio.declare(nodes, groups, {"algorithm": "static", "split": {"in-use": 0}})
    (node,) = json.loads(studio.run("snapshot").stdout)["nodes"]
    assert node["state"] != "unknown", node
    return {bar["group"] for bar in node.get("barred", ())}


def test_the_built_in_hooks_on_linux_go_by_logind(studio, workstation):
    def opted_out():
        return opted_out_of(studio, "ws1", Machines.group("render"), Machines.group("encode"))

    for kind in ({"session_type": "tty"}, {"session_class": "greeter"}):
        workstation.log_in(**kind)
        assert not opted_out()
        workstation.log_out()
    session = workstation.log_in("wayland")
    assert opted_out() == {"in-use", "logged-in"}
    workstation.lock(session, True)
    assert opted_out() == {"logged-in"}
    workstation.log_out()


def test_the_built_in_hooks_on_windows_tell_a_locked_screen(studio, windows_desks):
    programs = Programs(windows_desks)
    programs.start("explorer")
    programs.start("LogonUI")
    groups = (windows_desks.group(service) for service in SERVICES)
    assert opted_out_of(studio, "w1", *groups) == {"logged-in"}
    programs.end("explorer")
    programs.end("LogonUI")


def test_a_session_with_no_terminal_keeps_a_node_from_being_switched_off(workstation):
    asking = f"set +e; ({NodeShell.unused}); echo $?"
    assert workstation.run(asking).split() == ["0"]
    workstation.log_in("unspecified")
    assert workstation.run(asking).splitlines() == ["deploy is logged in", "3"]
    workstation.log_out()
