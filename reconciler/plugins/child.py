"""The main program of a plugin's process."""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection

from reconciler.model.errors import InputError
from reconciler.plugins.loading import describe_exception
from reconciler.plugins.wire import Line, Message, MisconductError


def serve(line: Line) -> None:
    kind, reference = line.receive()
    guest = None

    def load() -> object:
        nonlocal guest
        guest = kind(reference, line)
        return guest.description

    line.send(_attempt(load))
    while True:
        method, arguments = line.receive()
        line.send(_attempt(partial(getattr(guest, method), *arguments)))


def _attempt(action: Callable[[], object]) -> Message:
    try:
        return "result", action()
    except InputError as error:
        return "mistakes", error.mistakes
    except MisconductError as error:
        return "failure", str(error)
    except SystemExit as error:
        return "failure", f"exited ({error.code or 0}) without an answer."
    except BaseException as error:
        traceback.print_exc()
        return "failure", f"raised {describe_exception(error)}"


def _end_with_the_run(parent: int) -> None:
    """A run that is killed can't stop a plugin that hangs."""
    while os.getppid() == parent:
        time.sleep(1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    ends = [int(argument) for argument in sys.argv[1:]]
    for end in ends:
        os.set_inheritable(end, False)
    threading.Thread(target=_end_with_the_run, args=(os.getppid(),), daemon=True).start()
    with suppress(EOFError):
        serve(Line(*map(Connection, ends)))
