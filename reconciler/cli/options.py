"""Options that work both before and after a subcommand."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from reconciler.model.policy import LIFTABLE

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(path_type=Path)


class _Parsed(click.ParamType[Any]):
    """A value in the units that policies use. Its parser is imported only when one is given."""

    def __init__(self, name: str) -> None:
        self.name = name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from reconciler.documents import units

        try:
            return getattr(units, f"parse_{self.name}")(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def writable(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    """Better said now than once the work is done."""
    if path and (path.is_dir() or not path.parent.is_dir()):
        raise click.BadParameter(f"{path} is not a file in a folder that exists.")
    return path


DURATION = _Parsed("duration")
TIME = _Parsed("time")
PAST = _Parsed("past")


@dataclass(slots=True)
class Options:
    inventories: tuple[Path, ...] = ()
    policy: Path | None = None
    ssh_config: Path | None = None
    transport: str | None = None
    format: str = "text"
    verbose: bool = False
    debug: bool = False


pass_options = click.make_pass_decorator(Options, ensure=True)


def _keep(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value and parameter.name:
        setattr(context.ensure_object(Options), parameter.name, value)
        if parameter.name in ("verbose", "debug"):
            _show_plugin_output()


def _show_plugin_output() -> None:
    import logging

    logger = logging.getLogger("reconciler.plugins")
    logger.setLevel(logging.INFO)
    logger.handlers = [logging.StreamHandler()]


def _shared(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, callback=_keep, expose_value=False, **settings)


def inventory_option(command: F) -> F:
    return _shared(
        "-i",
        "--inventory",
        "inventories",
        type=FILE,
        multiple=True,
        help="An Ansible inventory: a file, a folder or an executable.",
    )(command)


def policy_option(command: F) -> F:
    return _shared("-p", "--policy", type=FILE, help="The policy file.")(command)


def output_options(command: F, further: tuple[str, ...] = ()) -> F:
    formats = click.Choice(["text", "json", "markdown", *further], case_sensitive=False)
    command = _shared("--debug", is_flag=True, help="Show tracebacks.")(command)
    return _shared("--format", type=formats, help="How to print the result.")(command)


def html_option(command: F) -> F:
    words = "Also write it as one page that needs no network."
    return click.option("--html", type=FILE, callback=writable, help=words)(command)


def ssh_options(command: F) -> F:
    transports = click.Choice(["paramiko", "openssh"])
    for option in (
        _shared("-v", "--verbose", is_flag=True, help="Show each remote command."),
        _shared("--transport", type=transports, help="How to speak SSH."),
        _shared("--ssh-config", type=FILE, help="An OpenSSH client configuration."),
    ):
        command = option(command)
    return command


def host_options(command: F) -> F:
    """The shared options, for a command that takes no policy or several."""
    return inventory_option(ssh_options(output_options(command)))


def site_options(command: F) -> F:
    """All of the shared options."""
    return policy_option(host_options(command))


def apply_options(command: F) -> F:
    """For the commands that change the cluster."""
    for option in (
        click.option(
            "--allow",
            type=click.Choice(LIFTABLE),
            multiple=True,
            metavar="GUARD",
            help="Lift a guard for this run.",
        ),
        click.option("--wait", type=DURATION, help="Stay this long for busy nodes to drain."),
        click.option("-y", "--yes", is_flag=True, help="Apply without asking."),
        click.option("-n", "--dry-run", is_flag=True, help="Show the plan, and write nothing."),
    ):
        command = option(command)
    return command
