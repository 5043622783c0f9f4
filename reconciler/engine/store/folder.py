"""The store in a folder of this machine, for the simulated cluster."""

import fcntl
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from reconciler.engine.store import FREEZE, JOURNAL, OUTBOX, Lock, LockedError, Store


class FolderStore(Store, Lock):
    def __init__(self, folder: Path, on_release: Callable[[], None]) -> None:
        """`on_release` saves the simulated cluster itself, while the lock is still held."""
        self._folder = folder
        self._on_release = on_release

    @property
    def place(self) -> str:
        """Without the site's folder, which may be moved or copied."""
        return f"simulated:{self._folder.name}"

    def where(self, name: str) -> str:
        return str(self._folder / name)

    def read(self, names: Sequence[str]) -> list[bytes | None]:
        paths = (self._folder / name for name in names)
        return [path.read_bytes() if path.exists() else None for path in paths]

    def journal_sizes(self) -> Mapping[str, int]:
        paths = sorted(self._folder.glob(f"{JOURNAL}/*"))
        return {f"{JOURNAL}/{path.name}": path.stat().st_size for path in paths}

    def set_freeze(self, reason: str | None) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        if reason is None:
            self.delete(FREEZE)
        else:
            (self._folder / FREEZE).write_bytes(reason.encode())

    def add_to_outbox(self, data: bytes) -> None:
        self.append(OUTBOX, data)

    @contextmanager
    def lock(self, holder: str) -> Iterator[Lock]:
        (self._folder / JOURNAL).mkdir(parents=True, exist_ok=True)
        path = self._folder / "lock"
        with path.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise LockedError(path.read_text()) from None
            path.write_text(holder)
            try:
                yield self
            finally:
                self._on_release()

    def held(self) -> bool:
        return True

    def put(self, name: str, data: bytes) -> None:
        incoming = self._folder / "incoming"
        incoming.write_bytes(data)
        incoming.replace(self._folder / name)

    def append(self, name: str, data: bytes) -> None:
        with (self._folder / name).open("ab") as file:
            file.write(data)
        self.renew()

    def renew(self) -> None:
        self.frozen = (self._folder / FREEZE).exists()

    def delete(self, name: str) -> None:
        (self._folder / name).unlink(missing_ok=True)
