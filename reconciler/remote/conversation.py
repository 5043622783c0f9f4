"""Talking to a started command, within limits of time and size."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from reconciler.remote.faults import FaultError
from reconciler.remote.link import Pipe

OUTPUT_LIMIT_MIB = 128
"""A queue of 100,000 jobs prints about a quarter of this."""

_LARGE = 1 << 20
# Large outputs take turns, or a thousand hosts that all print without end would each get the limit.
_large_turns = threading.BoundedSemaphore(2)


class EndedError(Exception):
    """The command exited before it said what we were waiting for."""

    def __init__(self, code: int) -> None:
        self.code = code


class Conversation:
    def __init__(self, pipe: Pipe) -> None:
        self.stdout, self.stderr = bytearray(), bytearray()
        self._pipe = pipe
        self._unsent = memoryview(b"")
        self._last = False

    def say(self, data: bytes, last: bool = False) -> None:
        """Queue input. It goes out while we listen, so that neither side can block the other."""
        self._unsent = memoryview(bytes(self._unsent) + data)
        self._last = last

    @contextmanager
    def within(self, timeout_s: float) -> Iterator["Listener"]:
        with ExitStack() as turn:
            yield Listener(self, timeout_s, turn)

    def close(self) -> None:
        self._pipe.close()

    def write(self) -> bool:
        """Send what there is room for. True once nothing is left."""
        while self._unsent and (sent := self._pipe.write(self._unsent)):
            self._unsent = self._unsent[sent:]
        if self._last and not self._unsent:
            self._last = False
            self._pipe.end_input()
        return not self._unsent

    def read(self, timeout_s: float) -> None:
        heard = self._pipe.read(timeout_s, writing=bool(self._unsent))
        if isinstance(heard, int):
            raise EndedError(heard)
        self.stdout += heard[0]
        self.stderr += heard[1]


class Listener:
    """Waits that share one deadline."""

    def __init__(self, talk: Conversation, timeout_s: float, turn: ExitStack) -> None:
        self._talk = talk
        self._timeout_s = timeout_s
        self._deadline = time.monotonic() + timeout_s
        self._turn = turn
        self._has_turn = False

    def until_sent(self) -> None:
        while not self._talk.write():
            self._read()

    def until_exit(self) -> int:
        try:
            while True:
                self._talk.write()
                self._read()
        except EndedError as end:
            return end.code

    def take(self, output: bytearray, ending: re.Pattern[bytes]) -> tuple[bytes, bytes]:
        """Wait for a short `ending` in one of the outputs. Returns what came before it, and it."""
        start = 0
        while not (found := ending.search(output, start)):
            start = max(0, len(output) - 100)
            self._talk.write()
            self._read()
        taken = bytes(memoryview(output)[: found.start()]), found[0]
        del output[: found.end()]
        return taken

    def _read(self) -> None:
        size = len(self._talk.stdout) + len(self._talk.stderr)
        if size > OUTPUT_LIMIT_MIB << 20:
            raise FaultError("overflow", f"the command printed more than {OUTPUT_LIMIT_MIB} MiB")
        if size > _LARGE and not self._has_turn and _large_turns.acquire(timeout=self._left()):
            self._has_turn = True
            self._turn.callback(_large_turns.release)
        self._talk.read(self._left())

    def _left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise FaultError("timeout", f"timed out after {self._timeout_s:g} s")
        return left
