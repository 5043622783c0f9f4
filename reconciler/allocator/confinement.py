"""What the daemon may read: regular files under one folder, and nothing that runs."""

import os
import stat
from contextlib import ExitStack
from pathlib import Path

from reconciler.config.inventory.files import LIMIT_MIB, Files
from reconciler.documents.text import read_text
from reconciler.model.errors import InputError, Mistake

# Opening a FIFO would otherwise wait for a writer.
_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


class ConfinedFiles(Files):
    may_run = False

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    def read(self, path: Path) -> str:
        return read_text(path, LIMIT_MIB, opener=lambda *_: self._open(path))

    def entries(self, folder: Path) -> list[Path]:
        self._inside(folder)
        return super().entries(folder)

    def _inside(self, path: Path) -> Path:
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self._root):
            raise _refusal(path, "is outside the server's root folder.")
        return real.relative_to(self._root)

    def _open(self, path: Path) -> int:
        """One step at a time, so that a link put in place after the check is not followed."""
        with ExitStack() as opened:
            descriptor = os.open(self._root, _FLAGS)
            opened.callback(os.close, descriptor)
            for step in self._inside(path).parts:
                descriptor = os.open(step, _FLAGS, dir_fd=descriptor)
                opened.callback(os.close, descriptor)
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise _refusal(path, "is not a regular file.")
            return os.dup(descriptor)


def _refusal(path: Path, message: str) -> InputError:
    return InputError(Mistake(str(path), None, message))
