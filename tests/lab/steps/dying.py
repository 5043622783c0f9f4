"""dying.py INSTANT ARGUMENT...: the real command, sent SIGKILL just before or after a step.

Instant 0 is just before the first of the site's steps starts, and 1 is when it has ended but that
is not yet on record. 2 and 3 surround the second, and so on.
"""

import itertools
import os
import signal
import sys

from reconciler.remote.greenlets import prepare

prepare()

from reconciler.cli.main import main  # noqa: E402
from reconciler.steps.runner import HostSteps  # noqa: E402

LAST = int(sys.argv.pop(1))
instants = itertools.count()
start, ended = HostSteps.start, HostSteps.ended


def tick(value=True):
    if value and next(instants) == LAST:
        os.kill(os.getpid(), signal.SIGKILL)
    return value


HostSteps.start = lambda *arguments: tick() and start(*arguments)
HostSteps.ended = lambda self: tick(ended(self))
main()
