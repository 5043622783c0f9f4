"""Asking, showing progress and stopping gently."""

import select
import signal
import sys
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


def ask(question: str) -> bool:
    try:
        click.echo(f"{question} [y/N] ", nl=False, err=True)
        # A plain read would block the whole process, and with it the lock's heartbeat.
        select.select([sys.stdin], [], [])
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Nothing was changed.") from None
    if not (answer := sys.stdin.readline()).endswith("\n"):
        click.echo(err=True)
    return answer.strip().lower() in ("y", "yes")


class Bar:
    """A progress bar on a terminal's stderr, from the first report until `close`."""

    def __init__(self, wanted: bool) -> None:
        self._wanted = wanted and sys.stderr.isatty()
        self._shown: tuple[Progress, TaskID] | None = None

    def __call__(self, doing: str, done: int, total: int) -> None:
        if not self._wanted:
            return
        progress, task = self._shown = self._shown or self._show()
        progress.update(task, description=doing, completed=done, total=total or None, refresh=True)

    def close(self) -> None:
        if self._shown:
            self._shown[0].stop()
            self._shown = None

    def _show(self) -> "tuple[Progress, TaskID]":
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

        progress = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        progress.start()
        return progress, progress.add_task("")


class Stop:
    """Whether we were asked to stop. A second request ends the process at once."""

    def __init__(self) -> None:
        self._asked = False

    def __call__(self) -> bool:
        return self._asked

    def listen(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._ask)

    def _ask(self, *_: object) -> None:
        self._asked = True
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
