"""systemd workers, through the real command."""

import gzip
from pathlib import Path

import pytest

from reconciler.remote.commands import WITHHELD
from tests.lab.base import until
from tests.lab.servers.systemd import UNIT, WORKERS

ENV = "/etc/workers/render.env"


@pytest.fixture(autouse=True)
def hosts(site):
    def write(**variables):
        lines = [f"{n} ansible_become=true {variables.get(n, '')}" for n in ("n1", "n2", "n3")]
        site.inventory("\n".join(["here ansible_connection=local", "[compute]", *lines]))

    write()
    return write


def test_membership_survives_a_reboot_and_a_second_run_does_nothing(site, systemd, declare):
    groups = {name: systemd.group(name) for name in ("render", "encode")}
    for node in ("n1", "n2", "n3"):
        systemd[node].join("render")
    declare({"render": 2, "encode": 1}, **groups)
    (move,) = site.plan()["moves"]
    machine = systemd[move["node"]]
    assert machine.events() == ["render started"]

    site.apply()
    assert machine.events()[1:] == ["render paused", "render stopped", "encode started"]
    machine.reboot()
    assert machine.state("render") == "inactive disabled"
    assert systemd.members("encode") == [machine.name]
    assert site.apply()["moves"] == []


def test_the_next_worker_starts_only_after_a_slow_stop(site, systemd, declare):
    n1 = systemd["n1"]
    n1.join("render")
    n1.flag("render", "slow-stop").touch()
    declare({"encode": 1}, render=systemd.group(max=0), encode=systemd.group("encode", nodes="n1"))
    with site.start("--yes") as run:
        until(lambda: n1.state("render") == "deactivating disabled")
        assert site.plan()["status"] != "converged"
        assert n1.state("encode") == "inactive disabled"
        n1.flag("render", "slow-stop").unlink()
        assert run.wait() == 0, run.communicate()
    assert n1.events()[-2:] == ["render stopped", "encode started"]


def test_a_missing_unit_is_one_error_and_nothing_leaves_for_it(site, systemd, declare):
    for node in ("n1", "n2", "n3"):
        systemd[node].join("render")
    declare({"render": "rest", "typo": 2}, render=systemd.group(), typo=systemd.group("rendr"))
    done = site.run("--yes", code=1)
    error = "typo: n[1-3]: the unit rendr.service is not installed"
    assert (done.stdout + done.stderr).count(error) == 1
    assert [systemd[node].events() for node in ("n1", "n2", "n3")] == [["render started"]] * 3


def test_an_edited_template_restarts_each_worker_only_after_its_drain(site, systemd, declare):
    site.write("render.j2", "GREETING=old-{{ node.name }}\n")
    declare({"render": 2}, render=systemd.group(nodes="n1,n2", files={ENV: "render.j2"}))
    site.apply()
    n1, n2 = systemd["n1"], systemd["n2"]
    n1.flag("render", "job").touch()

    site.write("render.j2", "GREETING=new-{{ node.name }}\n")
    assert ENV in site.run("--dry-run").stdout
    assert n2.events() == ["render started old-n2"]
    assert site.apply()["status"] == "waiting"
    assert n2.events()[1:] == [
        "render paused",
        "render stopped",
        "render started new-n2",
        "render resumed",
    ]
    assert n1.events() == ["render started old-n1", "render paused"]
    assert n1.host.file(ENV).content_string == "GREETING=old-n1\n"

    n1.flag("render", "job").unlink()
    site.apply()
    assert n1.events()[2:] == ["render stopped", "render started new-n1", "render resumed"]
    site.run("--check")


def test_a_drain_that_is_no_longer_needed_is_lifted(site, systemd, declare):
    n1 = systemd["n1"]
    n1.join("render")
    n1.flag("render", "job").touch()
    declare({"render": 0}, render=systemd.group(nodes="n1"))
    assert site.apply()["status"] == "waiting"
    declare({"render": 1}, render=systemd.group(nodes="n1"))
    site.apply()
    assert n1.events() == ["render started", "render paused", "render resumed"]


def test_a_worker_that_was_paused_by_hand_is_enabled_but_not_resumed(site, systemd, declare):
    n1 = systemd["n1"]
    n1.join("render")
    n1.run("workerctl render pause; systemctl disable render")
    declare({"render": 1}, render=systemd.group(nodes="n1"))
    site.apply()
    assert n1.state("render") == "active enabled"
    assert n1.events() == ["render started", "render paused"]


def test_a_node_joins_only_once_it_is_healthy(site, systemd, declare):
    declare({"render": 2}, render=systemd.group(health="test -d /etc/workers/assets"))
    systemd["n3"].run("mkdir -p /etc/workers/assets")
    assert "the health hook: exit 1" in site.run("--yes").stdout
    assert systemd.members() == ["n3"]
    systemd["n1"].run("mkdir -p /etc/workers/assets")
    site.apply()
    assert systemd.members() == ["n1", "n3"]


def test_held_nodes_are_left_alone_and_a_retired_one_leaves(site, systemd, declare, hosts):
    for node in ("n1", "n2", "n3"):
        systemd[node].join("render")
    systemd["n2"].run("systemctl stop render")
    hosts(n1="reconcile_hold=true", n3="reconcile_retire=true")
    declare({"encode": "100%"}, render=systemd.group(), encode=systemd.group("encode"))
    site.apply()
    assert systemd["n1"].events() == ["render started"]
    assert systemd["n2"].state("render") == "inactive enabled"
    assert systemd["n3"].events() == ["render started", "render paused", "render stopped"]

    hosts(n1="reconcile_hold=true", n2="reconcile_retire=true", n3="reconcile_retire=true")
    site.apply()
    assert systemd["n2"].state("render") == "inactive disabled"
    assert systemd.members("encode") == []

    hosts(n1="reconcile_hold=true")
    site.apply()
    assert systemd.members("encode") == ["n3"]


def test_a_group_can_be_deleted_only_once_it_is_empty(site, systemd, declare):
    encode = systemd.group("encode")
    declare({"render": 1}, render=systemd.group(), encode=encode)
    site.apply()
    declare({"encode": "100%"}, encode=encode)
    done = site.run("--yes", code=3)
    assert "render" in done.stdout + done.stderr
    assert len(systemd.members()) == 1 and systemd.members("encode") == []

    declare({"render": 0}, render=systemd.group(), encode=encode)
    site.apply()
    declare({"encode": 0}, encode=encode)
    site.apply()


def test_a_node_whose_new_worker_crashes_goes_back_to_its_old_one(site, systemd, declare):
    n1 = systemd["n1"]
    n1.join("render")
    n1.flag("encode", "broken-serve").touch()
    # Otherwise its state depends on whether it has reached its start limit when we stop it.
    n1.drop_in("encode", "Restart=no")
    groups = {name: systemd.group(name, nodes="n1") for name in ("render", "encode")}
    declare({"encode": 1}, **groups)
    assert "did not stay up" in site.run("--yes", code=1).stdout
    assert n1.state("render") == "active enabled" and n1.events()[-1] == "render resumed"
    assert n1.state("encode") == "failed disabled"


def test_a_secret_reaches_its_file_but_no_output_or_journal(site, systemd, declare, hosts):
    hosts(n1="token=s3cr3t-t0ken")
    site.write("render.j2", "GREETING={{ node.vars.token }}\n")
    undrain = "echo refused {{ node.vars.token }}; false"
    declare(
        {"render": 1}, render=systemd.group(nodes="n1", files={ENV: "render.j2"}, undrain=undrain)
    )
    done = site.run("--yes", "-v", code=1)
    assert systemd["n1"].events()[0] == "render started s3cr3t-t0ken"
    stored = filter(Path.is_file, (site.folder / "state").rglob("*"))
    kept = [
        str(gzip.decompress(p.read_bytes())) if p.suffix == ".gz" else p.read_text() for p in stored
    ]
    told = f"the undrain hook: exit 1 {WITHHELD}"
    assert told in " ".join(done.stdout.split()) and any(told in text for text in kept)
    assert "s3cr3t" not in "".join([done.stdout, done.stderr, *kept])
    assert "n2" not in done.stderr


def test_the_command_driver_runs_a_sites_own_commands_over_ssh(site, systemd, declare):
    group = {
        "driver": "command",
        "check": "systemctl is-active -q render || exit 1",
        "add": "systemctl enable --now {{ group.name }}",
        "remove": "systemctl disable --now {{ group.name }}",
        "stop_is_safe": True,
    }
    for count in (3, 1):
        declare({"render": count}, render=group)
        site.apply()
        assert len(systemd.members()) == count


def test_a_socket_leaves_with_its_worker_and_comes_back_with_it(site, systemd, declare):
    n1 = systemd["n1"]
    n1.install("render.socket", "[Socket]\nListenStream=/run/render.sock")
    n1.install("render.timer", "[Timer]\nOnCalendar=yearly")
    n1.install("jobs.path", "[Path]\nPathExists=/run/job\nUnit=render.service")
    n1.install("agent.service", "[Unit]\nWants=render.service\n[Service]\nExecStart=sleep inf")
    n1.run("systemctl enable --now render.socket render.timer agent; systemctl start jobs.path")
    n1.join("render")
    units = ("render", "render.socket", "render.timer", "jobs.path", "agent")
    before = list(map(n1.state, units))

    declare({"render": 0}, render=systemd.group(nodes="n1"))
    site.apply()
    gone = ["inactive disabled"] * 4 + ["active enabled"]
    assert list(map(n1.state, units)) == gone
    n1.reboot()
    assert list(map(n1.state, units)) == gone
    site.run("--check")

    declare({"render": 1}, render=systemd.group(nodes="n1"))
    site.apply()
    assert list(map(n1.state, units)) == before
    assert not n1.run("ls /etc/systemd/system/render.service.d")
    site.run("--check")


def test_a_socket_that_was_left_listening_is_closed_on_a_node_of_another_group(
    site, systemd, declare
):
    n1 = systemd["n1"]
    n1.install("render.socket", "[Socket]\nListenStream=/run/render.sock")
    n1.run("systemctl enable --now render.socket")
    n1.join("encode")
    declare({"encode": 1}, **{name: systemd.group(name, nodes="n1") for name in WORKERS})
    site.apply()
    assert n1.state("render.socket") == "inactive disabled"
    assert n1.events() == ["encode started"]
    site.run("--check")


def test_files_supply_a_template_unit_and_a_secret_that_its_account_can_read(
    site, systemd, declare, hosts
):
    hosts(n1="token=s3cr3t-t0ken")
    site.write("key.j2", "{{ node.vars.token }}")
    site.write("unit.j2", UNIT.format(name="render"))
    files = {"/etc/workers/key": "key.j2", "/etc/systemd/system/w@.service": "unit.j2"}
    declare({"render": 1}, render=systemd.group(nodes="n1", unit="w@gpu0", files=files))
    site.apply()
    assert systemd["n1"].state("w@gpu0") == "active enabled"
    assert systemd["n1"].run("runuser -u deploy cat /etc/workers/key") == "s3cr3t-t0ken"
    site.run("--check")


def test_a_worker_that_was_disabled_by_hand_is_held_until_node_add(site, systemd, declare):
    n1 = systemd["n1"]
    declare({"render": 1}, render=systemd.group(nodes="n1"))
    site.apply()
    n1.run("systemctl disable --now render")
    for _ in range(2):
        assert [node["name"] for node in site.apply()["held"]] == ["n1"]
    assert n1.state("render") == "inactive disabled"
    site.run("node", "add", "n1", "--yes")
    assert n1.state("render") == "active enabled"


def test_a_member_that_opts_out_ends_its_work_leaves_and_stays_out(site, systemd, declare):
    n1 = systemd["n1"]
    n1.join("render")
    n1.flag("render", "job").touch()
    n1.flag("render", "mine").touch()
    marker = "/var/lib/workers/render/mine"
    declare({"render": "100%"}, render=systemd.group(nodes="n1", opt_out_file=marker))
    assert site.apply()["moves"][0]["outcome"]["state"] == "waiting"
    n1.flag("render", "job").unlink()
    site.apply()
    assert "opted out" in site.apply()["held"][0]["reason"]
    assert n1.events() == ["render started", "render paused", "render stopped"]
    n1.flag("render", "mine").unlink()
    site.apply()
    assert n1.state("render") == "active enabled" and n1.events()[-1] == "render resumed"
