"""`-v`: every remote command on stderr, once for all the hosts that get the same one."""

import sys
import textwrap
from collections.abc import Callable, Sequence

import click

from reconciler.model.names import fold
from reconciler.remote.commands import Command, Remote, Result, Stream


class Echoing:
    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self.presence = remote.presence

    def run(
        self, commands: Sequence[Command], may_start: Callable[[], bool] = lambda: True
    ) -> list[Result]:
        _show(commands)
        results = self._remote.run(commands, may_start)
        show_withheld(results)
        return results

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


def show_withheld(results: Sequence[Result]) -> None:
    # Anywhere else it might be kept, as in a CI log.
    for result in results if sys.stderr.isatty() else ():
        command = result.command
        if command.confidential and (
            said := result.stderr or (b"" if result.ok else result.stdout)
        ):
            click.secho(f"[{command.host}] output: {command.label}", err=True, bold=True)
            for line in command.redact(said.decode(errors="replace")).splitlines():
                click.echo("    " + "".join(filter(str.isprintable, line)), err=True)
