"""Plugins through the real command."""

import json
import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.support.plugins import EXAMPLES, balancer, install, native

NODES = ("n1", "n2", "n3", "n4")
SERVICE = {"driver": "command", "check": "false", "add": "true", "remove": "true"}
OFFLINE = ("--snapshot", "snapshot.json")


@pytest.fixture(autouse=True)
def inventory(site):
    site.inventory("[compute]\nn[1:4]\n[all:vars]\nansible_connection=local\n")


def write_policy(site, groups, pool, **more):
    state = {"host": "n1", "path": str(site.folder / "state")}
    pools = {"main": {"share": "100%", **pool}}
    site.policy(
        {"version": 1, "nodes": "compute", "groups": groups, "pools": pools, "state": state} | more
    )


def decide_with(site, algorithm, **more):
    """Four spare nodes, and 30 tasks for a and 10 more urgent ones for b."""
    group = SERVICE | {"stop_is_safe": True, "demand": {"file": "queue.json"}}
    site.write("queue.json", "[]")
    write_policy(site, {"a": group, "b": group}, {"algorithm": algorithm}, **more)
    snapshot = {
        "version": 1,
        "time": "2027-01-04T10:00:00Z",
        "nodes": [{"name": name, "state": "idle", "cpus": 1} for name in NODES],
        "jobs": [
            {"id": "1", "group": "a", "state": "pending", "count": 30},
            {"id": "2", "group": "b", "state": "pending", "count": 10, "priority": 90},
        ],
    }
    site.write("snapshot.json", json.dumps(snapshot))


def targets(plan):
    return {name: group["target"] for name, group in plan["groups"].items()}


def test_an_installed_algorithm_decides_and_its_prints_stay_out_of_the_json(site):
    code = "print('loading')\n" + (EXAMPLES / "backlog.py").read_text()
    install(site, "reconcile.algorithms", "backlog", code)
    decide_with(site, "backlog")
    done = site.run("--dry-run", *OFFLINE, "--format", "json", "-v")
    assert targets(json.loads(done.stdout)) == {"a": 3, "b": 1}
    assert "[backlog] loading" in done.stderr


def test_a_deadline_folder_decides_with_the_options_of_the_schedule_in_force(site):
    plugin = {"plugin": str(EXAMPLES / "ByPriority")}
    night = {
        "name": "night",
        "when": {"days": "mon-sun", "from": "19:00", "to": "07:00", "timezone": "UTC"},
        "pools": {"main": {"options": {"MaxPerJob": 2}}},
    }
    decide_with(site, plugin, schedules=[night])
    assert targets(site.plan(*OFFLINE)) == {"a": 0, "b": 4}
    assert targets(site.plan(*OFFLINE, "--at", "2027-01-04T22:00:00Z")) == {"a": 2, "b": 2}


def test_nothing_moves_when_an_algorithm_hangs_in_a_live_run(site):
    native(site, "while True: pass")
    decide_with(site, {"plugin": "mine.py", "timeout": "1s"})
    plan = site.apply(code=1)
    assert (plan["status"], plan["moves"]) == ("failed", [])
    assert "gave no answer within 1 s" in json.dumps(plan)


def test_a_hung_plugin_does_not_outlive_a_run_that_is_killed(site):
    native(site, "os.symlink(f'/proc/{os.getpid()}', 'process')\nwhile True: pass", "import os")
    decide_with(site, {"plugin": "mine.py"})
    process = site.folder / "process"

    def alive():
        try:
            return (process / "cmdline").read_bytes() != b""
        except OSError:
            return False

    def wait_until(condition):
        deadline = time.monotonic() + 50
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    with site.start("--dry-run", *OFFLINE) as run:
        wait_until(alive)
        run.send_signal(signal.SIGKILL)
    wait_until(lambda: not alive())


def test_validate_names_the_line_of_a_bad_option_and_plugins_still_lists_it(site):
    balancer(site, "pass", "[Key]\nType=password\nDefault=hunter2\n[Most]\nType=integer\nMinimum=1")
    install(site, "reconcile.drivers", "flags", (EXAMPLES / "flag_files.py").read_text())
    site.policy("""\
        version: 1
        nodes: compute
        groups:
          a: {driver: flags, options: {folder: /srv}}
        pools:
          main:
            share: 100%
            algorithm: {plugin: Mine}
            options:
              Key: hunter3
              Most: 0
        """)
    complaint = 'policy.yaml:11: plugin "Mine": options.Most: must be at least 1.'
    assert complaint in site.run("validate", code=2).stderr
    listing = site.run("plugins").stdout
    assert (
        "Mine (Deadline Balancer, Mine)\n  Key   (password)\n  Most  (integer, minimum 1)"
        in listing
    )
    assert "flags (native, installed): Workers that are steered" in listing
    assert "hunter" not in listing


def test_plugins_needs_no_site_and_shows_one_that_is_broken(site):
    del site.env["RECONCILE_INVENTORY"]
    install(site, "reconcile.algorithms", "broken", "import nowhere")
    listed = site.json("plugins", code=1)
    algorithms = {one["name"]: one for one in listed["algorithms"]}
    assert "No module named 'nowhere'" in algorithms["broken"]["error"]
    assert "lease" in algorithms["fair_share"]["options"]
    slurm = next(one for one in listed["drivers"] if one["name"] == "slurm")
    assert slurm["options"]["controller"]["required"]


def test_a_resource_controls_node_that_is_drained_while_we_wait_for_it_is_held(site):
    shutil.copy(EXAMPLES / "state_file.py", site.folder)
    states = site.write("states.json", json.dumps(dict.fromkeys(NODES, "alloc")))
    groups = {"pbs": {"driver": {"plugin": "state_file.py"}, "options": {"path": str(states)}}}

    def apply(count):
        pool = {"algorithm": "static", "split": {"pbs": count}}
        write_policy(site, groups, pool, guards={"max_change": "100%"})
        return site.apply()

    node = apply(3)["moves"][0]["node"]
    states.write_text(json.dumps(dict.fromkeys(NODES, "alloc") | {node: "drain"}))
    for _ in range(2):
        assert [one["name"] for one in apply("100%")["held"]] == [node]
    hosts = (site.folder / "hosts.ini").read_text()
    for retired in (True, False):
        site.inventory(f"{hosts}[compute]\n{node} reconcile_retire={retired}\n")
        apply("100%")
    assert json.loads(states.read_text())[node] == "drain"


def test_nodes_move_between_a_resource_control_and_a_native_plugin(site):
    for example in ("state_file.py", "flag_files.py"):
        shutil.copy(EXAMPLES / example, site.folder)
    for node in NODES:
        (site.folder / node).mkdir()
    states = site.write("states.json", json.dumps(dict.fromkeys(NODES, "idle") | {"n1": "alloc"}))
    groups = {
        "pbs": {"driver": {"plugin": "state_file.py"}, "options": {"path": str(states)}},
        "flags": {
            "driver": {"plugin": "flag_files.py"},
            "options": {"folder": f"{site.folder}/{{node}}"},
        },
    }

    def split(**shares):
        pool = {"algorithm": "static", "split": shares}
        write_policy(site, groups, pool, guards={"max_change": "100%"})

    def change(**news):
        states.write_text(json.dumps(json.loads(states.read_text()) | news))

    def flagged():
        return [node for node in NODES if Path(site.folder, node, "member").exists()]

    split(flags="100%")
    assert site.apply()["status"] == "waiting"
    assert flagged() == ["n2", "n3", "n4"]
    assert list(json.loads(states.read_text()).values()) == ["alloc", "drain", "drain", "drain"]

    change(n1="idle")
    assert site.apply()["status"] == "converged" and flagged() == list(NODES)

    split(pbs="100%")
    assert site.apply()["status"] == "converged" and flagged() == []

    change(n2="drain")
    for _ in range(2):
        plan = site.apply()
        assert plan["moves"] == [] and [node["name"] for node in plan["held"]] == ["n2"]
    assert list(json.loads(states.read_text()).values()) == ["idle", "drain", "idle", "idle"]

    states.unlink()
    assert "not installed" in json.dumps(site.apply(code=1))
