"""The SSH layer in a child process, since it patches the interpreter that it runs in."""

import pickle
import select
import signal
import subprocess
import sys
import tempfile
import threading

from reconciler.remote.commands import Command, StreamError
from reconciler.remote.connections import connect, prepare
from tests.support.site import ROOT


class ChildRemote:
    """Each method of `_Served` can be called here."""

    def __init__(self, hosts, ssh_config, env=None, launcher=()):
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [*launcher, sys.executable, "-m", __name__],
            cwd=ROOT,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )
        self.connect({host.name: host for host in hosts}, ssh_config)

    def __getattr__(self, name):
        def call(*arguments):
            self.begin(name, *arguments)
            return self.answer()

        return call

    def begin(self, name, *arguments):
        pickle.dump((name, arguments), self.process.stdin)
        self.process.stdin.flush()

    def answer(self):
        answer = pickle.load(self.process.stdout)
        if isinstance(answer, StreamError):
            raise answer
        return answer

    def one(self, host, script, **settings):
        (result,) = self.run([Command(host, script, **settings)])
        return result

    def finish(self):
        """Whatever went wrong, nothing may have been printed."""
        self.process.communicate(timeout=60)
        with self._errors:
            self._errors.seek(0)
            assert self._errors.read().decode() == ""


class _Served:
    def connect(self, hosts, ssh_config):
        self.remote = connect(hosts, ssh_config=ssh_config)

    def run(self, commands):
        return self.remote.run(commands)

    def open(self, command):
        self.stream = self.remote.open(command)

    def ask(self, line):
        self.stream.send(line, 60)
        return self.stream.readline(60)

    def ask_during(self, line, commands):
        answers = []
        thread = threading.Thread(target=lambda: answers.append(self.ask(line)))
        thread.start()
        results = self.run(commands)
        thread.join()
        return answers, results

    def imported(self):
        return {name.partition(".")[0] for name in sys.modules}


def _serve():
    # A shell starts its background jobs, such as the lab's tests, with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    prepare()
    served = _Served()
    while select.select([sys.stdin], [], []) and sys.stdin.buffer.peek():
        name, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = getattr(served, name)(*arguments)
        except StreamError as error:
            answer = error
        except KeyboardInterrupt:
            answer = "interrupted"
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.flush()
    served.remote.close()


if __name__ == "__main__":
    _serve()
