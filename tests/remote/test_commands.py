"""What holds on every transport, shown on the one that needs no server."""

import os
import shlex
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.model.fleet import Host
from reconciler.remote.commands import WITHHELD, Command, StreamError
from reconciler.remote.connections import connect


@pytest.fixture(scope="module")
def remote():
    with closing(connect({name: Host(name, "local") for name in "ab"})) as remote:
        yield remote


def outcomes(results):
    return [result.fault or (result.code, result.stdout, result.stderr) for result in results]


def test_each_command_has_its_own_input_status_and_output(remote):
    commands = [
        Command("a", "cat; echo oops >&2; exit 3", b"first"),
        Command("b", "echo other"),
        Command("a", "true", b"never read" * 100_000),
        Command("a", "cat"),
    ]
    assert outcomes(remote.run(commands)) == [
        (3, b"first", b"oops\n"),
        (0, b"other\n", b""),
        (0, b"", b""),
        (0, b"", b""),
    ]


@pytest.mark.parametrize(
    "script",
    ["if then (", "echo 'open", "exec true", "x=1; cd /; set -eu", "exec >&-", "-x", "# c"],
)
def test_no_script_spoils_the_next_one(remote, script):
    first, second = remote.run([Command("a", script), Command("a", 'echo "$x$PWD"')])
    assert first.fault is None
    assert second.text == f"{Path.cwd()}\n"


@settings(max_examples=30)
@given(st.binary(), st.text(st.characters(codec="utf-8", min_codepoint=1)))
def test_any_bytes_and_any_text_arrive_unchanged(remote, data, text):
    (result,) = remote.run([Command("a", f"printf %s {shlex.quote(text)}; cat", data)])
    assert result.stdout == text.encode() + data


def test_scripts_and_input_may_be_larger_than_any_argument(remote):
    data, word = os.urandom(1 << 20), "x" * 3_000_000
    results = remote.run([Command("a", f"echo {word}"), Command("a", "cat", data)])
    assert [result.stdout for result in results] == [f"{word}\n".encode(), data]


def test_hosts_work_at_the_same_time(remote, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    results = remote.run([Command("a", f"cat {pipe}"), Command("b", f"echo met >{pipe}")])
    assert results[0].text == "met\n"


def test_reads_go_on_after_a_command_that_hangs(remote):
    results = remote.run([Command("a", "sleep 5", timeout_s=0.1), Command("a", "echo next")])
    assert outcomes(results) == ["timeout", (0, b"next\n", b"")]


def test_a_write_behind_a_command_that_hangs_is_not_sent_again(remote, tmp_path):
    write = Command("a", f"touch {tmp_path}/written", writes=True)
    results = remote.run([Command("a", "sleep 5", timeout_s=0.1), write])
    assert outcomes(results) == ["timeout", "lost"]
    assert not (tmp_path / "written").exists()


def test_output_without_end_is_cut_off(remote):
    (result,) = remote.run([Command("a", "cat /dev/zero")])
    assert (result.fault, result.stdout) == ("overflow", b"")


def test_a_killed_shell_is_no_success(remote):
    assert outcomes(remote.run([Command("a", "kill -9 $$"), Command("a", "true")])) == ["lost"] * 2


def test_nothing_starts_once_it_may_not(remote, tmp_path):
    commands = [Command("a", f"touch {tmp_path}/a"), Command("b", f"touch {tmp_path}/b", raw=True)]
    assert outcomes(remote.run(commands, lambda: False)) == ["cancelled"] * 2
    assert not list(tmp_path.iterdir())


def test_a_stream_answers_line_by_line_and_says_how_it_ended(remote):
    script = 'read -r line; echo "got $line"; echo "bad key" >&2; exit 7'
    with closing(remote.open(Command("a", script))) as stream:
        with pytest.raises(StreamError, match="timed out"):
            stream.readline(0.05)
        stream.send(b"this\n", 30)
        assert stream.readline(30) == b"got this\n"
        with pytest.raises(StreamError, match=r"exit 7: bad key"):
            stream.readline(30)


def test_a_long_complaint_keeps_its_beginning_and_its_end(remote):
    script = "echo 'no such key: sesame'; seq 1000; echo giving up; exit 2"
    (result,) = remote.run([Command("a", script)])
    assert result.complaint.startswith("exit 2: no such key: sesame 1 2 3")
    assert result.complaint.endswith("999 1000 giving up") and len(result.complaint) < 400


def test_a_complaint_quotes_nothing_of_a_command_that_was_given_a_secret(remote):
    (result,) = remote.run([Command("a", "echo sesame | base64; exit 2", secrets=("sesame",))])
    assert result.complaint == f"exit 2 {WITHHELD}"
