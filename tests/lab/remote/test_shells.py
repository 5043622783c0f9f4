import os
import shlex

import pytest

from reconciler.remote.commands import Command
from tests.lab.base import scratch, sh, until


@pytest.mark.parametrize("user", ["bashful", "cshful", "fishy"])
def test_any_login_shell_will_do(serve, reach, accounts, user):
    serve("n1")
    text = 'it\'s "$(id)" `id` !! \\ \n é'
    result = reach("n1", user=user).one("n1", f"id -un; printf %s {shlex.quote(text)}; exit 9")
    assert (result.code, result.text, result.stderr) == (9, f"{user}\n{text}", b"")


@pytest.mark.parametrize("program", ["dash", "bash", "busybox"])
def test_large_binary_data_passes_through_any_sh_in_both_directions(serve, reach, program):
    folder = scratch("sh")
    (folder / "sh").symlink_to(f"/bin/{program}")
    serve("n1", env={"PATH": f"{folder}:/usr/bin:/bin", "LC_ALL": "C.UTF-8"})
    data, word = os.urandom(700_000), "é" * 150_000
    commands = [
        Command("n1", "head -c 9000000 /dev/zero; readlink /proc/$$/exe >&2"),
        Command("n1", "cat >&2", data),
        Command("n1", f"echo {word}"),
    ]
    zeros, copy, echo = reach("n1").run(commands)
    assert zeros.stdout == bytes(9_000_000)
    assert zeros.stderr.endswith(f"/{program}\n".encode())
    assert copy.stderr == data
    assert echo.text == f"{word}\n"


def test_banners_are_no_part_of_the_output(serve, reach, ssh):
    server = serve("n1", settings="Banner /etc/issue")
    (server.folder / ".bashrc").write_text("printf Welcome; echo quota >&2\n")
    assert sh("ssh", "-F", ssh.config, "n1", "true") == "Welcome"
    remote = reach("n1")
    remote.open(Command("n1", "cat"))
    result = remote.one("n1", "echo mine")
    assert (result.stdout, result.stderr) == (b"mine\n", b"")
    assert remote.ask(b"mine\n") == b"mine\n"


def test_a_script_is_not_shown_in_the_process_list(serve, reach):
    serve("n1")
    listing = reach("n1", become=True).one("n1", "token=hunter2; ps -eww -o args").text
    assert "sudo -n" in listing
    assert "hunter2" not in listing


def test_become_runs_as_root_or_as_the_named_account(serve, reach, accounts):
    serve("n1")
    assert reach("n1", user="cshful", become=True).one("n1", "id -un").text == "root\n"
    remote = reach("n1", user="fishy", become=True, become_user="bashful")
    assert remote.one("n1", "id -un").text == "bashful\n"


def test_sudo_that_wants_a_password_fails_without_asking(serve, reach, accounts):
    serve("n1")
    result = reach("n1", user="bashful", become=True).one("n1", "true")
    assert result.fault == "unreachable"
    assert "a password is required" in result.cause


def test_a_raw_command_has_no_wrapper_and_no_terminal(serve, reach):
    serve("n1")
    remote = reach("n1", become=True, config="RequestTTY force")
    script = 'echo "$0"; cat; test -t 1; exit $((40 + $?))'
    result = remote.one("n1", script, stdin=b"\xff" * 3_000_000, raw=True)
    assert (result.code, result.stdout) == (41, b"bash\n" + b"\xff" * 3_000_000)
    assert remote.one("n1", "exit 5", stdin=bytes(9_000_000), raw=True).code == 5


def test_a_queue_of_100000_jobs_fits_and_output_without_end_does_not(serve, reach):
    serve("n1")
    commands = [Command("n1", "cat /dev/zero"), Command("n1", "seq -f %0500g 100000")]
    endless, queue = reach("n1").run(commands)
    assert endless.fault == "overflow"
    assert queue.stdout.count(b"\n") == 100_000


@pytest.mark.parametrize("transport", ["local"])
def test_many_hosts_that_print_without_end_fit_in_memory(reach):
    names = [f"n{i}" for i in range(6)]
    remote = reach(*names, launcher=["prlimit", f"--data={600 << 20}"])
    results = remote.run([Command(name, "cat /dev/zero") for name in names])
    assert {result.fault for result in results} == {"overflow"}


def test_a_write_behind_a_hung_command_never_runs_later(serve, reach, tmp_path):
    serve("n1")
    remote = reach("n1")
    shell = int(remote.one("n1", "echo $$").text)
    hang = Command("n1", f"until [ -e {tmp_path}/go ]; do sleep 0.1; done", timeout_s=0.3)
    results = remote.run([hang, Command("n1", f"touch {tmp_path}/written", writes=True)])
    assert [result.fault for result in results] == ["timeout", "lost"]
    assert remote.one("n1", f"touch {tmp_path}/go").ok
    until(lambda: not os.path.exists(f"/proc/{shell}"))  # noqa: PTH110
    assert not (tmp_path / "written").exists()


def test_what_a_command_left_in_the_background_stays_out_of_later_runs(serve, reach, tmp_path):
    serve("n1")
    remote = reach("n1")
    remote.one("n1", f"(sleep 0.2; echo noise; touch {tmp_path}/said; sleep 0.2; echo more) &")
    until((tmp_path / "said").exists)
    assert remote.one("n1", "sleep 0.5; echo mine").text == "mine\n"
