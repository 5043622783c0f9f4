"""The state host's time, so that a runner whose own clock is wrong stores no wrong times."""

import re
import time
from datetime import UTC, datetime

from reconciler.model.errors import FailedError
from reconciler.remote.commands import Command, Result


class HostClock:
    """It is this machine's until it is set, which the store's first read does."""

    def __init__(self) -> None:
        self.is_set = False
        self._offset = time.time() - time.monotonic()

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(time.monotonic() + self._offset, UTC)

    def advance(self, seconds: float) -> None:
        time.sleep(seconds)

    def question(self, host: str) -> Command:
        return Command(host, "date +%s.%N", label="read the time")

    def set(self, answer: Result) -> None:
        # BusyBox may not know %N.
        if not (seconds := re.match(r"\d+(\.\d+)?", answer.text)):
            raise FailedError(f"`date +%s` doesn't give the time on {answer.command.host}.")
        self._offset, self.is_set = float(seconds[0]) - time.monotonic(), True
