"""The three ways in which a run stops early. The command line gives each its exit code."""

from collections.abc import Iterable

from reconciler.model.frozen import frozen


class ReconcileError(Exception):
    """A fault whose message is written for the user."""


class FailedError(ReconcileError):
    """Something that we depend on did not work."""


class RefusedError(ReconcileError):
    """A guard, the lock, a freeze or a stale plan says no."""

    def __init__(self, guard: str, message: str) -> None:
        super().__init__(message)
        self.guard = guard


@frozen
class Mistake:
    """One thing wrong with an input. `source` is a file, or an option such as `--limit`."""

    source: str
    line: int | None
    message: str

    def __str__(self) -> str:
        where = self.source if self.line is None else f"{self.source}:{self.line}"
        return f"{where}: {self.message}"


class InputError(ReconcileError):
    """Bad usage or input, with every mistake that was found."""

    def __init__(self, *mistakes: Mistake) -> None:
        super().__init__("\n".join(map(str, mistakes)))
        self.mistakes = mistakes


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error about `word`, or nothing when no choice is near."""
    from difflib import get_close_matches

    spelled = {choice.lower(): choice for choice in choices}
    # difflib takes two swapped letters for a larger mistake than two missing ones.
    swapped = [choice for choice in spelled if sorted(choice) == sorted(word.lower())]
    nearest = get_close_matches(word.lower(), swapped) or get_close_matches(word.lower(), spelled)
    return f' Did you mean "{spelled[nearest[0]]}"?' if nearest else ""


def describe(error: Exception) -> str:
    """Any error, as a user should read it."""
    if isinstance(error, ReconcileError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return f"Unexpected {type(error).__name__}: {error}. Run again with --debug to see where."
