"""The command driver, and with it the steps that all POSIX services share, in a real shell."""

import os
import stat
import subprocess

import pytest

from reconciler.drivers.command.spec import CommandSpec
from reconciler.model.fleet import Node
from reconciler.plugins.contract import DriverContract
from reconciler.remote.commands import WITHHELD
from tests.support.services import Recorder, Service, hooks, template
from tests.support.waiting import until

COMMANDS = {
    "check": "cd FOLDER || exit 9; test -e NODE.member",
    "add": "touch FOLDER/NODE.member",
    "remove": "rm FOLDER/NODE.member",
    "drain": "touch FOLDER/NODE.paused",
    "undrain": "rm -f FOLDER/NODE.paused",
    "busy": "test -e FOLDER/NODE.job",
    "opt_out": "test -e FOLDER/NODE.mine",
    "drained": "test -e FOLDER/NODE.by-hand && echo paused-by-hand",
}
WORDS = {
    "check": ("member", "nonmember"),
    "busy": ("busy", "idle"),
    "drained": ("paused", "unpaused"),
    "opt_out": ("opted-out", "opted-in"),
}
SECRET = "it's a\nsecret"


class Folder(Service):
    """A system that keeps each fact about a node as a file."""

    def __init__(self, folder, runner, nodes=("n1",), host=None, **settings):
        self.folder = folder
        given = {
            key: value.replace("FOLDER", str(folder)).replace("NODE", "{{ node.name }}")
            if isinstance(value, str)
            else value
            for key, value in (COMMANDS | settings).items()
        }
        commands = [template(given.pop(key)) for key in ("check", "add", "remove")]
        super().__init__(CommandSpec(*commands, hooks(**given), host), runner, nodes)

    def has(self, fact, node="n1"):
        return (self.folder / f"{node}.{fact}").exists()

    def give(self, *facts, node="n1"):
        for fact in facts:
            (self.folder / f"{node}.{fact}").touch()
        return self

    def takes_work(self, node):
        return self.has("member", node) and not self.has("paused", node)

    def start_work(self, node):
        self.give("job", node=node)

    def end_work(self, node):
        assert self.has("member", node)
        (self.folder / f"{node}.job").unlink()

    def hold(self, node):
        self.give("by-hand", node=node)

    def cut_off(self):
        self.folder.rename(self.folder.with_name("gone"))


@pytest.fixture
def service(tmp_path):
    runner = Recorder(["n1", "n2", "head"])
    (tmp_path / "system").mkdir()
    yield lambda **settings: Folder(tmp_path / "system", runner, **settings)
    runner.close()


class TestContract(DriverContract):
    @pytest.fixture(params=[None, "head"])
    def system(self, service, request):
        return (
            service(nodes=("n1", "n2"), host=request.param).give("member").give("member", node="n2")
        )


def test_a_look_and_an_add_are_one_command_each(service, tmp_path):
    group = service(health="true", files={tmp_path / "env": "{{ node.cpus }}"})
    assert not group.look().open
    assert group.step("add").open
    assert [len(batch) for batch in group.runner.batches] == [1, 1]
    assert (tmp_path / "env").read_text() == str(os.cpu_count())


def test_commands_for_a_host_never_reach_the_node_or_give_it_the_hosts_hardware(service):
    group = service(host="head")
    assert group.look().cpus is None
    assert group.step("add").groups
    assert {command.host for batch in group.runner.batches for command in batch} == {"head"}


def test_a_hook_can_use_hardware_that_only_the_host_knows(service):
    group = service(health=f"test {{{{ node.cpus }}}} = {os.cpu_count()}")
    assert not group.look().barred
    assert not group.look().barred
    assert len(group.runner.batches) == 3


def test_hardware_is_not_read_when_the_inventory_gives_it(service):
    assert service().look().memory_mib > 100
    assert service(nodes=[Node("n1", cpus=1, memory_mib=1, gpus=0)]).look().memory_mib is None


@pytest.mark.parametrize("hook", ["check", "busy", "drained", "opt_out"])
@pytest.mark.parametrize(
    "script",
    [
        "exit 2",
        "no-such-program",
        "if",
        "exec sh -c 'kill $$'",
        "echo Traceback >&2; exit 1",
        "echo connection refused; exit 1",
        "cat /nonesuch | grep -q x",
        "! cat /nonesuch",
        "cat /nonesuch || echo NO",
        "echo connection refused; echo NO",
        "echo YES; exit 1",
        "echo NO; exit 2",
        "echo false",
    ],
)
def test_an_error_or_a_contradiction_is_unknown_and_stops_nothing(service, hook, script):
    yes, no = WORDS[hook]
    group = service(**{hook: script.replace("YES", yes).replace("NO", no)}).give("member")
    assert f"the {hook} hook" in group.look().unknown
    assert group.step("remove").error
    assert group.has("member")


@pytest.mark.parametrize(
    ("hook", "field"),
    [("check", "groups"), ("busy", "busy"), ("drained", "held"), ("opt_out", "opted_out")],
)
def test_a_hook_answers_in_words_or_by_its_exit_code(service, hook, field):
    yes, no = WORDS[hook]
    ayes = [f"echo {yes}", "true", "echo 812; echo 813", "echo active"]
    noes = [f"echo {no}", f"echo {no}; exit 1", "false", "grep -c x", "echo inactive; exit 1"]
    for script in ayes + noes:
        seen = service(**{hook: script}).give("member").look()
        assert not seen.unknown and bool(getattr(seen, field)) == (script in ayes), script


def test_a_hooks_output_cannot_pass_for_our_report(service):
    group = service(busy=r"printf '\0busy=no\0run=stopped\0end=\0'").give("member")
    assert group.look().busy


def test_without_a_busy_hook_only_the_queue_can_tell(service):
    group = service(stop_is_safe=True, busy=None).give("member")
    assert group.look().busy is None
    assert not group.step("remove").groups


def test_a_busy_member_is_stopped_at_once_only_if_that_is_safe_and_it_has_no_drain(service):
    assert service(stop_is_safe=True).give("member", "job").step("remove").groups
    assert not service(stop_is_safe=True, drain=None).step("remove").groups


def test_work_that_slips_in_before_the_drain_is_seen(service):
    group = service(drain="touch FOLDER/NODE.job").give("member")
    seen = group.step("remove")
    assert seen.busy and seen.groups and not seen.open


def test_a_member_whose_drain_fails_is_not_stopped(service):
    group = service(drain="echo no socket; exit 1").give("member")
    assert group.step("remove").error == "the drain hook: exit 1: no socket"
    assert group.has("member")


@pytest.mark.parametrize("how", [{}, {"opt_out": None, "opt_out_file": "FOLDER/n1.mine"}])
def test_a_member_that_has_opted_out_can_be_drained_and_removed_but_not_added(service, how):
    group = service(**how).give("member", "mine", "job")
    seen = group.step("remove")
    assert seen.opted_out and seen.busy and seen.drained and not seen.held
    assert group.step("add").opted_out and not group.takes_work("n1")
    group.end_work("n1")
    assert not group.step("remove").groups
    seen = group.step("add")
    assert seen.opted_out and seen.barred and not group.has("member")


def test_an_opt_out_does_not_override_a_pause_by_hand(service):
    group = service().give("member", "mine", "by-hand")
    assert group.step("remove").held and group.has("member")


def test_a_worker_that_comes_up_paused_by_hand_is_not_resumed(service):
    group = service().give("paused", "by-hand")
    assert group.step("add").held and group.has("paused")


@pytest.mark.parametrize("health", ["echo no mount; false", "sleep 60"])
def test_a_node_whose_health_check_fails_or_hangs_is_barred(service, health):
    group = service(health=health, timeout_s=1)
    assert group.look().barred[0].reason.startswith("the health hook: exit")
    assert group.step("add").error and not group.has("member")


def test_a_secret_in_a_health_check_is_in_no_argument_list(service, tmp_path):
    health = f": {{{{ node.vars.key }}}}; cat /proc/$$/cmdline /proc/$PPID/cmdline >{tmp_path}/ps"
    assert not service(nodes=[Node("n1", vars={"key": "hunter2"})], health=health).look().barred
    assert "hunter2" not in (tmp_path / "ps").read_text()


def test_the_output_of_a_hook_that_was_given_a_secret_is_withheld(service):
    nodes = [Node("n1", vars={"key": "hunter2\n"})]
    seen = (
        service(nodes=nodes, busy="echo bad key {{ node.vars.key }}; exit 3").give("member").look()
    )
    assert seen.unknown.endswith(f"exit 3 {WITHHELD}")


def test_health_does_not_strand_a_member_that_is_being_restarted(service):
    assert service(health="false").step("add", "files").open


def test_an_add_that_fails_half_way_is_undone(service):
    group = service(add="touch FOLDER/NODE.member; exit 4")
    assert group.step("add").error == "the add hook: exit 4"
    assert not group.has("member")


def test_a_failed_add_does_not_stop_work_that_has_already_begun(service):
    group = service(add="touch FOLDER/NODE.member FOLDER/NODE.job; exit 4")
    assert group.step("add").error
    assert group.has("member") and group.has("paused")


@pytest.mark.parametrize("broken", [{"busy": "exit 2"}, {"drain": "false"}])
def test_a_failed_add_does_not_stop_a_worker_that_may_have_work(service, broken):
    group = service(add="touch FOLDER/NODE.member; exit 4", **broken)
    assert group.step("add").error == "the add hook: exit 4"
    assert group.has("member")


def test_a_step_that_outlives_its_run_shows_as_changing_until_it_ends(service):
    wait = "until [ -e FOLDER/NODE.go ]; do sleep 0.05; done"
    group = service(add=f"touch FOLDER/NODE.begun; {wait}; touch FOLDER/NODE.member")
    script = group.driver.command(group.driver.order("n1", "add")).script
    with subprocess.Popen(["sh", "-c", script], stdout=subprocess.DEVNULL):
        try:
            until(lambda: group.has("begun"))
            seen, again = group.look(), group.step("remove")
        finally:
            group.give("go")
    assert seen.changing and seen.groups and "earlier step" in again.error
    assert group.look().open


def test_a_step_that_was_killed_blocks_nothing(service):
    group = service(add="kill -9 $$")
    script = group.driver.command(group.driver.order("n1", "add")).script
    assert subprocess.run(["sh", "-c", script]).returncode == -9
    assert not group.look().changing
    assert service().step("add").open


def test_undrain_is_tried_again_while_a_new_worker_gets_ready(service):
    group = service(undrain="test -e FOLDER/tried || { touch FOLDER/tried; false; }")
    assert not group.step("add").error


def test_a_running_members_files_are_stale_but_never_rewritten(service, tmp_path):
    path = tmp_path / "a b'$(c)"
    group = service(files={path: "new\n", tmp_path / "same": ""}).give("member")
    path.write_text("old\n")
    (tmp_path / "same").touch()
    assert group.look().stale == group.step("add").stale == (str(path),)
    assert path.read_text() == "old\n"
    group.step("remove")
    assert group.step("add").stale == ()
    assert path.read_text() == "new\n"


def test_a_file_is_replaced_whole_through_its_link_and_keeps_its_mode(service, tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o750)
    link.symlink_to(real)
    with real.open() as reader:
        service(files={link: "new"}).step("add")
        assert reader.read() == "old"
    assert link.is_symlink() and real.read_text() == "new"
    assert stat.S_IMODE(real.stat().st_mode) == 0o750
    assert not list(tmp_path.glob(".reconcile*"))


def test_a_file_that_cannot_be_written_stops_the_add(service, tmp_path):
    (tmp_path / "file").touch()
    group = service(files={tmp_path / "file/below": ""})
    assert group.step("add").error.startswith("writing ")
    assert not group.has("member")


def test_secrets_are_in_no_sighting_or_shown_script_and_in_no_public_file(service, tmp_path):
    files = {tmp_path / "new/token": "KEY={{ node.vars.token }}", tmp_path / "plain": "PLAIN"}
    node = Node("n1", vars={"token": SECRET})
    group = service(nodes=[node], files=files, add="echo bad {{ node.vars.token }}; false")
    assert group.step("add").error == f"the add hook: exit 1 {WITHHELD}"
    ((command,),) = group.runner.batches
    assert "a\nsecret" not in command.redact(command.script)
    assert "KEY=" not in command.script and "PLAIN" not in command.script
    assert [stat.S_IMODE(path.stat().st_mode) for path in files] == [0o600, 0o644]
    (tmp_path / "new/token").chmod(0o644)
    assert any("everyone can read" in message for _, message in group.findings())


def test_the_output_of_any_hook_is_withheld_where_a_file_holds_a_secret(service, tmp_path):
    files = {tmp_path / "env": "CPUS={{ node.cpus }} KEY={{ node.vars.token }}"}
    node, complain = Node("n1", vars={"token": "hunter2"}), f"cat {tmp_path}/env; exit 3"
    service(nodes=[node], files=files).step("add")
    assert service(nodes=[node], files=files, busy=complain).look().unknown.endswith(WITHHELD)
    group = service(nodes=[node], files=files, drain=complain)
    group.look()
    assert group.step("drain").error.endswith(WITHHELD)
    assert group.runner.run(group.runner.batches[-1])[0].complaint.endswith(WITHHELD)


def test_a_wrong_file_template_bars_newcomers_restarts_nobody_and_is_told_once(service, tmp_path):
    group = service(nodes=("n1", "n2"), files={tmp_path / "env": "\n{{ node.vars.port }}"})
    seen = group.give("member").observe()
    assert [p.message for p in seen.problems] == [
        "render: n[1-2]: worker.j2:2: 'port' is undefined"
    ]
    assert not seen.nodes["n1"].stale and seen.nodes["n2"].barred


def test_a_hook_that_is_wrong_for_one_node_shows_at_once_and_spares_the_others(service):
    nodes = [Node("n1"), Node("n2", vars={"port": 1})]
    seen = service(nodes=nodes, remove="leave {{ node.vars.port }}").observe()
    assert seen.nodes["n1"].unknown == "policy.yaml:10: 'port' is undefined"
    assert len(seen.problems) == 1 and not seen.nodes["n2"].unknown


@pytest.mark.parametrize("fails", [False, True])
def test_a_remove_that_outlasts_the_timeout_runs_on_and_a_late_failure_is_told(service, fails):
    end = "exit 3" if fails else COMMANDS["remove"]
    waits = f"until test -e FOLDER/NODE.finished; do sleep 0.05; done; {end}"
    group = service(remove=waits, timeout_s=1).give("member")
    try:
        seen = group.step("remove")
        assert seen.changing and not (seen.error or seen.unknown) and group.look().changing
    finally:
        group.give("finished")
    until(lambda: not group.look().changing)
    assert bool(group.look().groups) == fails
    assert ("exit 3" in group.step("drain").error) == fails
    assert not group.step("drain").error
