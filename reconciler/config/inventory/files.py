"""Where an inventory's files come from."""

from collections.abc import Callable, Iterator
from pathlib import Path

from reconciler.documents.text import read_text
from reconciler.model.errors import InputError, Mistake

LIMIT_MIB = 64


class Files:
    """The user's own disk. A server narrows this to what its clients may see."""

    may_run = True
    """Whether an inventory may run programs and read the environment."""

    def read(self, path: Path) -> str:
        return read_text(path, limit_mib=LIMIT_MIB)

    def entries(self, folder: Path) -> list[Path]:
        try:
            return sorted(folder.iterdir(), key=lambda path: path.name)
        except OSError as error:
            raise InputError(Mistake(str(folder), None, f"{error.strerror}.")) from None

    def walk(self, path: Path, wanted: Callable[[Path], bool]) -> Iterator[Path]:
        """The file itself, or a folder's wanted files in order of name, at any depth."""
        pending, seen = [path], set()
        while pending:
            path = pending.pop()
            if not path.is_dir():
                yield path
            elif (real := path.resolve()) not in seen:
                seen.add(real)
                pending += filter(wanted, reversed(self.entries(path)))
