"""The windows driver, through sshd, against real services under Wine."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from reconciler.drivers.windows.spec import WindowsSpec
from reconciler.model.fleet import Node
from reconciler.plugins.contract import DriverContract
from reconciler.remote.commands import WITHHELD
from tests.lab.base import until
from tests.lab.servers.windows import SERVICES
from tests.support.services import Recorder, Service, hooks

ODD = SERVICES[1]
FOLDER = r"C:\workers\render"
# Not cmdlets, whose modules each of the contract's many hooks would have to load.
HOOKS = {
    "drain": rf"[IO.File]::WriteAllText('{FOLDER}\paused', '')",
    "undrain": rf"[IO.File]::Delete('{FOLDER}\paused')",
    "busy": rf"[IO.File]::Exists('{FOLDER}\job')",
    "drained": "none",
    "opt_out_file": rf"{FOLDER}\mine",
}
# A banner in a German console's code page, and the progress record that PowerShell 5.1 sends.
NOISE = r"""printf 'Gr\201\341e\r\n\377\376'; printf '#< CLIXML\r\n<Objs>\201</Objs>' >&2"""


class Desk(Service):
    def __init__(self, windows, runner, node="w1", **settings):
        self.windows = windows
        super().__init__(WindowsSpec("render", hooks(**settings)), runner, [node])

    def takes_work(self, node):
        paused = self.windows.flag("render", "paused").exists()
        return self.windows.state("render") == "Running Automatic" and not paused

    def start_work(self, node):
        self.windows.flag("render", "job").touch()

    def end_work(self, node):
        assert self.windows.events() == ["render started"]
        self.windows.flag("render", "job").unlink()

    def hold(self, node):
        self.windows.set_start_type("render", "Disabled")

    def cut_off(self):
        self.windows.use_shell("cmd", before="exit 0")


@pytest.fixture
def desk(windows, ssh):
    runner = Recorder(["w1"], ssh.config)
    yield lambda **settings: Desk(windows, runner, **settings)
    runner.close()


@pytest.fixture(autouse=True)
def hosts(site):
    site.inventory("here ansible_connection=local\n[compute]\nw1\n")


class TestContract(DriverContract):
    @pytest.fixture
    def system(self, desk, windows):
        windows.join("render")
        return desk(**HOOKS)


@pytest.mark.parametrize(
    ("shell", "first", "second"), [("cmd", *SERVICES), ("powershell", ODD, "render")]
)
def test_a_node_moves_between_services_through_either_shell_and_its_noise(
    site, windows, declare, shell, first, second
):
    windows.use_shell(shell, before=NOISE)
    windows.join(first)
    declare({"new": 1}, old=windows.group(first), new=windows.group(second))
    site.apply()
    expected = [f"{first} was told to stop", f"{first} stopped", f"{second} started"]
    assert windows.events()[1:] == expected
    windows.reboot()
    until(lambda: windows.state(second) == "Running Automatic")
    assert windows.state(first) == "Stopped Manual"


def test_a_service_stuck_in_stop_pending_is_not_stopped_twice_or_overtaken(
    site, windows, declare, desk
):
    windows.join("render")
    windows.flag("render", "slow-stop").touch()
    assert desk().step("remove").changing
    seen = desk().step("remove")
    assert seen.changing and seen.groups and not seen.error
    declare({"new": 1}, old=windows.group(), new=windows.group(ODD))
    assert site.apply()["status"] == "waiting"
    assert windows.state("render") == "StopPending Manual"
    assert windows.events() == ["render started", "render was told to stop"]

    windows.flag("render", "slow-stop").unlink()
    site.apply("--wait", "2m")
    assert windows.events()[2:] == ["render stopped", f"{ODD} started"]


def test_a_missing_service_is_one_error_and_all_groups_share_one_round_trip(site, windows, declare):
    windows.join("render")
    declare({"old": "rest", "new": 1}, old=windows.group(), new=windows.group("rendér"))
    done = site.run("--yes", code=1)
    assert (done.stdout + done.stderr).count('new: w1: the service "rendér" is not installed') == 1
    assert windows.events() == ["render started"]
    assert windows.round_trips() == 1


@pytest.mark.parametrize("start_type", ["Automatic", "Disabled"])
def test_a_service_that_someone_stopped_or_disabled_is_held(windows, desk, start_type):
    windows.set_start_type("render", start_type)
    assert desk().step("add").held
    assert windows.state("render") == f"Stopped {start_type}"


def test_a_worker_is_held_by_a_colleagues_drain_but_not_by_ours(windows, desk):
    windows.join("render")
    hooks = {"drain": HOOKS["drain"], "drained": rf"[IO.File]::Exists('{FOLDER}\paused')"}
    ours = desk(**hooks)
    assert ours.look().open and ours.step("drain").drained and not ours.look().held
    assert desk(**hooks).look().held == "drained by someone else"


def test_a_service_that_dies_after_its_start_is_left_stopped_and_manual(windows, desk):
    windows.flag("render", "broken-serve").touch()
    seen = desk().step("add")
    assert "did not stay up" in seen.error and not seen.held
    until(lambda: windows.state("render") == "Stopped Manual")


def test_an_add_under_way_shows_and_its_failure_spares_a_worker_that_may_be_busy(
    windows, desk, ssh
):
    health = rf"Set-Content {FOLDER}\begun ''; do {{ Start-Sleep 1 }} until (Test-Path {FOLDER}\go)"
    with closing(Recorder(["w1"], ssh.config)) as runner, ThreadPoolExecutor() as pool:
        broken = {"drain": "exit 0", "undrain": "exit 3", "busy": "exit 3"}
        add = pool.submit(Desk(windows, runner, health=health, **broken).step, "add")
        until(windows.flag("render", "begun").exists)
        seen = desk().look()
        windows.flag("render", "go").touch()
        assert add.result().error == "the undrain hook: exit 3"
    assert seen.changing and seen.groups
    assert windows.state("render") == "Running Manual"


@pytest.mark.parametrize(
    ("busy", "cause"),
    [
        ("Get-Nonesuch", "exit 70: The term 'Get-Nonesuch'"),
        ("[Console]::OpenStandardOutput().WriteByte(255); cmd /c exit 3", "exit 3"),
        ("cmd /c 'echo refused& exit 1'", "exit 1: refused"),
        ("cmd /c 'echo refused>&2'; 'idle'", "exit 0: idle refused"),
    ],
)
def test_a_busy_hook_that_fails_is_unknown_and_never_idle(windows, desk, busy, cause):
    windows.join("render")
    assert cause in desk(busy=busy).look().unknown


def test_hooks_answer_in_words_and_a_pause_by_hand_shows_on_top_of_ours(windows, desk):
    windows.join("render")
    drained = rf"if (Test-Path {FOLDER}\by-hand) {{ 'paused-by-hand' }} else {{ 'unpaused' }}"
    group = desk(**HOOKS | {"busy": "'idle'", "drained": drained})
    seen = group.step("drain")
    assert seen.drained and seen.busy is False
    windows.flag("render", "by-hand").touch()
    assert group.step("add").held and windows.flag("render", "paused").exists()


def test_a_desk_that_opts_out_leaves_and_stays_out(site, windows, declare):
    windows.join("render")
    windows.flag("render", "mine").touch()
    declare({"desks": "100%"}, desks=windows.group(opt_out_file=HOOKS["opt_out_file"]))
    site.apply()
    assert "opted out" in site.apply()["held"][0]["reason"]
    assert windows.state("render") == "Stopped Manual"


def test_a_service_that_a_trigger_would_start_again_cannot_join(windows, desk):
    key = r"HKLM\SYSTEM\CurrentControlSet\Services\render\TriggerInfo"
    windows.registry("add", rf"{key}\0", "/v", "Action", "/t", "REG_DWORD", "/d", "1")
    try:
        assert "has a trigger" in desk().look().barred[0].reason
    finally:
        windows.registry("delete", key)


def test_a_syntax_error_in_a_hook_shows_no_piece_of_a_secret(desk):
    node = Node("w1", vars={"key": "sesame" * 30})
    seen = desk(node=node, opt_out="ctl {{ node.vars.key }} )").look()
    assert seen.unknown.startswith("the opt_out hook") and seen.unknown.endswith(f"70 {WITHHELD}")


def test_an_opt_out_hook_is_heard_and_its_values_stay_text(windows, desk):
    value = "$(throw) 'a' \u2019; é `n"
    path = rf"{FOLDER}\said"
    hook = f"[IO.File]::WriteAllText('{path}', {{{{ node.vars.x }}}}); exit 0"
    assert desk(node=Node("w1", vars={"x": value}), opt_out=hook).step("add").opted_out
    assert windows.flag("render", "said").read_text() == value
    assert windows.state("render") == "Stopped Manual"


def test_a_health_check_that_hangs_bars_the_node(desk):
    (bar,) = desk(health="Start-Sleep 600", timeout_s=1).look().barred
    assert bar.reason == "the health hook: no answer after 1 s"


def test_files_are_written_before_a_start_and_are_stale_after_an_edit(windows, desk):
    old, new = windows.flag("render", "old.ini"), windows.flag("render", "new/é [1].ini")
    old.write_text("before")
    files = {rf"{FOLDER}\old.ini": "a=1\r\n", rf"{FOLDER}\new\é [1].ini": "{{ node.vars.key }}"}
    group = desk(node=Node("w1", vars={"key": "sésame"}), files=files)
    seen = group.step("add")
    assert seen.open and not (seen.error or seen.stale)
    assert (old.read_bytes(), new.read_text()) == (b"a=1\r\n", "sésame")
    old.write_text("edited")
    seen = group.look()
    assert seen.stale == (rf"{FOLDER}\old.ini",)
    assert seen.cpus and seen.memory_mib > 100


def test_the_doctor_names_the_powershell_that_answers(desk):
    assert any(message.startswith("PowerShell 7.") for _, message in desk().findings())


def test_a_refused_login_names_the_administrators_key_file(site, windows, declare):
    site.inventory("here ansible_connection=local\n[compute]\nw1 ansible_user=nonesuch\n")
    declare({"desks": 1}, desks=windows.group())
    assert "administrators_authorized_keys" in site.run("--dry-run", code=None).stdout


def test_a_step_is_powershell_and_its_failure_quarantines_the_desk(site, windows, declare):
    note = rf"[IO.File]::WriteAllText('{FOLDER}\told', $env:RECONCILE_TO)"
    steps = [{"command": note}, {"command": "'no licence'; $false"}]
    render = {"driver": "windows", "service": "render", "stop_is_safe": True, "on_join": steps}
    declare({"render": 1}, render=render)
    [move] = site.apply(code=1)["moves"]
    assert "exit 1: no licence" in move["outcome"]["detail"]
    assert windows.flag("render", "told").read_text() == "render" and windows.events() == []
