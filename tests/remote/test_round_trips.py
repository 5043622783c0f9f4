"""What a session sends to a shell that it has kept, and when."""

import os
import signal
from contextlib import closing

import pytest

from reconciler.model.fleet import Host
from reconciler.remote.commands import Command
from reconciler.remote.local import Local
from reconciler.remote.process import ProcessPipe
from reconciler.remote.session import Session


class Keeping(Local):
    """A real shell, kept as one behind SSH is. `sent` has each piece that it was sent."""

    lasting = True

    def __init__(self):
        self.sent = []

    def start(self, line):
        sent = self.sent

        class Noting(ProcessPipe):
            def write(self, data):
                sent.append(bytes(data))
                return super().write(data)

        return Noting(["/bin/sh", "-c", f"exec {line}"])


@pytest.fixture
def link():
    return Keeping()


@pytest.fixture
def run(link):
    with closing(Session(Host("a"), link)) as session:
        yield lambda *commands: [each.text for each in session.run(commands, lambda: True)]


def test_reads_go_to_a_kept_shell_in_one_piece(run, link):
    (shell,) = run(Command("a", "echo $$"))
    link.sent.clear()
    assert run(Command("a", "echo $$"), Command("a", "cat", b"two")) == [shell, "two"]
    assert len(link.sent) == 1


@pytest.mark.parametrize(("writes", "times_sent"), [(False, 2), (True, 1)])
def test_only_a_read_is_sent_to_a_shell_that_turns_out_to_be_gone(run, link, writes, times_sent):
    (shell,) = run(Command("a", "echo $$"))
    os.kill(int(shell), signal.SIGKILL)
    os.waitid(os.P_PID, int(shell), os.WEXITED | os.WNOWAIT)
    assert run(Command("a", "echo again", writes=writes)) == ["again\n"]
    assert sum(b"echo again" in piece for piece in link.sent) == times_sent
