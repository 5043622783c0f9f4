"""The folder that holds the lock, the state file and the journal."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress

from reconciler.model.errors import FailedError, RefusedError

STATE = "state.json"
FREEZE = "freeze"
JOURNAL = "journal"
USAGE = "usage.json"
OUTBOX = "outbox"


class LockedError(RefusedError):
    def __init__(self, holder: str) -> None:
        super().__init__(
            "lock",
            f"Another run holds the lock: {holder.strip() or 'it has only just started'}. "
            "The lock frees by itself when that run ends or stops answering.",
        )


class Lock(ABC):
    """The right to write. Each write raises FailedError when it fails or the lock is gone."""

    frozen: bool = False
    """Whether there was a freeze at the last write."""

    def check(self) -> None:
        """Raises unless the run may go on."""
        if not self.held():
            raise FailedError("The lock was lost.")
        if self.frozen:
            raise RefusedError("freeze", "The fleet was frozen while this plan was being applied.")

    def renew(self) -> None:  # noqa: B027
        """Learn what a write would: whether the lock is still ours, and of a freeze."""

    @abstractmethod
    def held(self) -> bool:
        """Answers at once, and errs towards no."""

    @abstractmethod
    def put(self, name: str, data: bytes) -> None:
        """Replace a file, whole or not at all."""

    @abstractmethod
    def append(self, name: str, data: bytes) -> None: ...

    @abstractmethod
    def delete(self, name: str) -> None: ...

    def jot(self, name: str, data: bytes, *, append: bool = False) -> None:
        """A write that may be lost: nothing waits for it, and its failure is no error."""
        with suppress(FailedError, OSError):
            (self.append if append else self.put)(name, data)


class Store(ABC):
    """Names are paths within the folder. What can't be done raises FailedError."""

    @property
    def place(self) -> str:
        """What tells this state from any other. It is the same on every runner."""
        return self.where("")

    @abstractmethod
    def where(self, name: str) -> str:
        """A file's place, for messages."""

    @abstractmethod
    def read(self, names: Sequence[str]) -> list[bytes | None]:
        """None is a file that certainly doesn't exist."""

    @abstractmethod
    def journal_sizes(self) -> Mapping[str, int]:
        """The oldest run's files come first."""

    @abstractmethod
    def set_freeze(self, reason: str | None) -> None:
        """Needs no lock, so that it can stop the run that holds it."""

    @abstractmethod
    def add_to_outbox(self, data: bytes) -> None:
        """Needs no lock, so that no run holds one while it waits for a webhook."""

    @abstractmethod
    def lock(self, holder: str) -> AbstractContextManager[Lock]:
        """Raises LockedError at once if another run holds it."""
