"""The systemd driver's single reads and steps, against a real systemd."""

import pytest

from reconciler.drivers.systemd.spec import SystemdSpec
from reconciler.model.fleet import Node
from reconciler.plugins.contract import DriverContract
from tests.lab.base import until
from tests.support.services import Recorder, Service, hooks


class Unit(Service):
    def __init__(self, machines, runner, nodes=("n1",), recorded=(), **settings):
        self.machines = machines
        given = machines.group(**settings)
        del given["driver"]
        super().__init__(SystemdSpec(given.pop("unit"), hooks(**given)), runner, nodes, recorded)

    def takes_work(self, node):
        machine = self.machines[node]
        paused = machine.flag("render", "paused").exists()
        return machine.state("render") == "active enabled" and not paused

    def start_work(self, node):
        self.machines[node].flag("render", "job").touch()

    def end_work(self, node):
        self.machines[node].flag("render", "job").unlink()

    def hold(self, node):
        self.machines[node].run("systemctl stop render")

    def cut_off(self):
        for node in self.nodes:
            self.machines[node].run("ln -s /bin/false /usr/local/bin/systemctl")


@pytest.fixture
def unit(systemd, ssh):
    runner = Recorder(systemd, ssh.config, become=True)
    yield lambda **settings: Unit(systemd, runner, **settings)
    runner.close()


@pytest.fixture
def n1(systemd):
    return systemd["n1"]


class TestContract(DriverContract):
    @pytest.fixture
    def system(self, unit, systemd):
        for node in ("n1", "n2"):
            systemd[node].join("render")
        return unit(nodes=("n1", "n2"))


def test_a_masked_unit_is_held_in_its_last_known_group(unit, n1):
    n1.run("systemctl mask render")
    assert unit().look().groups == ()
    assert unit(recorded={"n1"}).look().groups == ("render",)
    assert unit().step("add").held == "the unit render.service is masked"
    assert n1.state("render") == "inactive masked"


def test_a_unit_that_is_still_stopping_is_a_changing_member(unit, n1):
    n1.join("render")
    n1.flag("render", "slow-stop").touch()
    seen = unit().step("remove")
    assert seen.groups and seen.changing and not seen.error
    assert n1.state("render") == "deactivating disabled"
    n1.flag("render", "slow-stop").unlink()
    until(lambda: not unit().look().groups)


@pytest.mark.parametrize("restart", ["Restart=no", "RestartSec=100ms", "RestartSec=1h"])
def test_a_unit_that_crashes_after_its_start_is_left_stopped_and_disabled(unit, n1, restart):
    n1.drop_in("render", restart)
    n1.flag("render", "broken-serve").touch()
    seen = unit().step("add")
    assert "did not stay up" in seen.error and not (seen.groups or seen.held)
    assert n1.state("render") in ("failed disabled", "inactive disabled")


def test_a_unit_that_hit_its_start_limit_joins_once_it_is_mended(unit, n1):
    n1.drop_in("render", "[Unit]\\nStartLimitIntervalSec=1h\\nStartLimitBurst=1")
    n1.flag("render", "broken-serve").touch()
    assert unit().step("add").error
    n1.flag("render", "broken-serve").unlink()
    assert unit().step("add").open


def test_a_member_that_begins_to_crash_is_held(unit, n1):
    n1.drop_in("render", "RestartSec=1h")
    n1.join("render")
    n1.run("systemctl kill -s KILL render")
    seen = until(lambda: (seen := unit().look()).held and seen)
    assert seen.groups and "keeps restarting" in seen.held


def test_a_start_that_hangs_is_given_up(unit, n1):
    n1.drop_in("render", "Type=notify")
    assert "not started after 2 s" in unit(timeout_s=2).step("add").error
    until(lambda: n1.state("render") == "inactive disabled")


def test_a_worker_that_cannot_be_undrained_is_left_stopped_and_disabled(unit, n1):
    n1.flag("render", "broken-resume").touch()
    assert unit().step("add").error == "the undrain hook: exit 3: resume is broken"
    assert n1.state("render") == "inactive disabled"


@pytest.mark.parametrize(("action", "last_done"), [("add", "start"), ("remove", "disable")])
def test_a_step_that_dies_between_its_writes_leaves_no_hold(unit, n1, action, last_done):
    if action == "remove":
        n1.join("render")
    # Every systemctl call after the first write fails, as if the step had been killed there.
    wrapper = (
        "#!/bin/sh\n[ ! -e /run/cut ] || exit 1\n"
        f'case "$*" in *" {last_done} "*) touch /run/cut;; esac\nexec /bin/systemctl "$@"'
    )
    n1.run(f"cd /usr/local/bin; echo '{wrapper}' >systemctl; chmod +x systemctl")
    assert unit().step(action).unknown
    n1.run("rm /usr/local/bin/systemctl /run/cut")
    seen = unit().look()
    assert seen.groups and seen.unsettled and not seen.held
    assert not unit().step("add").unsettled
    assert n1.state("render") == "active enabled"
    assert n1.events().count("render started") == 1


def test_a_unit_that_cannot_be_enabled_bars_the_node(unit, n1):
    n1.run("head -4 /lib/systemd/system/render.service >/etc/systemd/system/render.service")
    n1.run("systemctl daemon-reload")
    seen = unit().observe()
    assert seen.nodes["n1"].barred and "would not survive a reboot" in seen.problems[0].message


def test_files_can_install_the_unit_itself(unit, n1):
    text = n1.run("cat /lib/systemd/system/render.service")
    files = {"/etc/systemd/system/supplied.service": text}
    files["/etc/workers/render.env"] = "GREETING={{ node.vars.token }}\n"
    node = Node("n1", vars={"token": "hunter2"})
    group = unit(unit="supplied.service", files=files, nodes=[node])
    assert not group.look().barred
    assert group.step("add").open
    assert n1.events() == ["render started hunter2"]
    assert not group.step("remove").groups


def test_a_new_secret_file_is_for_the_units_account_and_an_old_file_keeps_its_owner(unit, n1):
    n1.run("install -D -o daemon -g adm -m 604 /dev/null /etc/workers/old")
    files = dict.fromkeys(["/etc/workers/old", "/etc/workers/new"], "{{ node.vars.token }}")
    unit(files=files, nodes=[Node("n1", vars={"token": "hunter2"})]).step("add")
    shown = n1.run("cd /etc/workers; stat -c '%U:%G %a %s' old new")
    assert shown.splitlines() == ["daemon:adm 604 7", "root:deploy 640 7"]


def test_a_new_secret_file_is_not_for_a_group_that_the_units_account_shares(unit, n1):
    n1.drop_in("render", "User=nobody")
    node = Node("n1", vars={"token": "hunter2"})
    unit(files={"/etc/workers/key": "{{ node.vars.token }}"}, nodes=[node]).step("add")
    assert n1.run("stat -c '%U %a' /etc/workers/key") == "nobody 600\n"


def test_a_worker_that_someone_enables_after_it_has_left_gets_its_triggers_back(unit, n1):
    n1.install("render.timer", "[Timer]\nOnCalendar=yearly")
    n1.run("systemctl enable --now render.timer")
    n1.join("render")
    assert not unit().step("remove").open
    n1.run("systemctl enable --now render")
    assert "still turned off" in unit().look().unsettled
    assert not unit().step("add").unsettled
    assert n1.state("render.timer") == "active enabled"


def test_an_account_without_privilege_changes_nothing_and_is_told_so(systemd, ssh, n1):
    runner = Recorder(systemd, ssh.config)
    group = Unit(systemd, runner)
    assert "Access denied" in group.step("add").error
    hidden = Unit(systemd, runner, opt_out_file="/root/.config/mine").look()
    assert hidden.unknown == "the account may not look for /root/.config/mine"
    assert any("not root" in message for _, message in group.findings())
    assert n1.state("render") == "inactive disabled"
    runner.close()


def test_the_doctor_warns_of_a_stop_that_would_kill_work(unit, n1):
    assert unit().findings() == [("ok", "the unit render.service can be read")]
    warning = ("warning", "systemd kills work that is still running 1min 30s after a stop")
    assert warning in unit(stop_is_safe=True, drain=None).findings()
