"""Noticing that a plugin has logged an exception, which many do in place of reporting one."""

import re
import sys
from typing import Any, TextIO

from reconciler.remote.commands import gist

_EXCEPTION = re.compile(r"Traceback \(most recent call last\)|\w(Error|Exception):")
_KEPT = 1 << 16


class Log:
    """Stands in for standard output and error, and passes all on."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._trouble = ""

    def write(self, text: str) -> int:
        if sys.exception() or _EXCEPTION.search(text):
            self._trouble = (self._trouble + text)[-_KEPT:]
        return self._stream.write(text)

    def take_trouble(self) -> str:
        """What was logged of exceptions since the last call, as one line."""
        trouble, self._trouble = self._trouble, ""
        return gist(trouble)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
