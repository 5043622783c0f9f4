"""dying.py INSTANT ARGUMENT...: the real command, sent SIGKILL just before or after a remote write.

Instants 0 and 1 surround the first write, 2 and 3 the second, and so on. A write is a batch of
commands that change a host, or a change to the state or the journal.
"""

import itertools
import os
import signal
import sys

from reconciler.cli.main import main
from reconciler.remote import connections

LAST = int(sys.argv.pop(1))
instants = itertools.count()
connect = connections.connect


def tick(writes):
    if writes and next(instants) == LAST:
        os.kill(os.getpid(), signal.SIGKILL)


class Doomed:
    """Stands in for both the connections and the lock's stream."""

    def __init__(self, real):
        self.real, self.writing = real, False

    def run(self, commands, *rest):
        writes = any(command.writes for command in commands)
        tick(writes)
        results = self.real.run(commands, *rest)
        tick(writes)
        return results

    def open(self, command):
        return Doomed(self.real.open(command))

    def send(self, data, timeout_s):
        self.writing = data.startswith((b"put", b"append"))
        tick(self.writing)
        self.real.send(data, timeout_s)

    def readline(self, timeout_s):
        line = self.real.readline(timeout_s)
        tick(self.writing)
        return line

    def __getattr__(self, name):
        return getattr(self.real, name)


connections.connect = lambda *args, **settings: Doomed(connect(*args, **settings))
main()
