"""`-v`: every remote command on stderr, once for all the hosts that get the same one."""

import textwrap
from collections.abc import Callable, Sequence

import click

from reconciler.model.names import fold
from reconciler.remote.commands import Command, Remote, Result, Stream


class Echoing:
    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    def run(
        self, commands: Sequence[Command], may_start: Callable[[], bool] = lambda: True
    ) -> list[Result]:
        _show(commands)
        return self._remote.run(commands, may_start)

    def open(self, command: Command) -> Stream:
        _show([command])
        return self._remote.open(command)

    def close(self) -> None:
        self._remote.close()


def _show(commands: Sequence[Command]) -> None:
    hosts: dict[tuple[str, str], list[str]] = {}
    for command in commands:
        title = ("write" if command.writes else "read") + (command.label and f": {command.label}")
        hosts.setdefault((title, command.redact(command.script)), []).append(command.host)
    for (title, script), names in hosts.items():
        click.secho(f"[{fold(names)}] {title}", err=True, bold=True)
        click.echo(textwrap.indent(script.strip(), "    "), err=True)
