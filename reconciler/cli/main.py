"""The entry point: finds the command, and turns errors into exit codes."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click
from click.core import ParameterSource

from reconciler import __version__
from reconciler.cli.options import (
    DURATION,
    FILE,
    TIME,
    Options,
    apply_options,
    site_options,
    writable,
)
from reconciler.model.errors import InputError, RefusedError, describe, did_you_mean

# Kept here so that --help imports no subcommand.
SUBCOMMANDS = {
    "init": "Write a site repository, from a live cluster or as a demo.",
    "doctor": "Check hosts, privileges and settings, and say how to mend them.",
    "validate": "Check the inventory and the policy, offline.",
    "inventory": "Show the inventory as it was understood.",
    "schema": "Print a JSON Schema, for editors and tools.",
    "snapshot": "Print the cluster's state, to plan from offline.",
    "status": "Show what the fleet is doing, and what is stuck.",
    "report": "Sum up node-hours and loans over a period.",
    "explain": "Say why a node or group is as it is, or why a job waits.",
    "node": "Check, add or remove nodes by hand.",
    "freeze": "Stop all changes, or allow them again.",
    "undo": "Put the nodes of an earlier run back where they were.",
    "history": "Show what earlier runs did.",
    "simulate": "Replay a job trace through policies and compare them.",
    "tune": "Search for the settings that suit a job trace, and print a patch.",
    "plugins": "List algorithms and drivers, with their options.",
    "allocate": "Place a network of virtual machines on hosts.",
    "allocator": "Serve allocations over TCP.",
}
_FROM_ELSEWHERE = {
    "plan": " `reconcile --dry-run` shows the plan.",
    "apply": " `reconcile` alone shows the plan, asks, and applies it.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUBCOMMANDS:
            hint = _FROM_ELSEWHERE.get(cmd_name) or did_you_mean(cmd_name, SUBCOMMANDS)
            if hint and not ctx.resilient_parsing:
                ctx.fail(f'No such command "{cmd_name}".{hint}')
            return None
        command: click.Command = import_module(f"reconciler.cli.commands.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interruption:
            # click would exit 1, which says that something failed.
            click.echo(f"\nInterrupted. {interruption}".rstrip(), err=True)
            sys.exit(130)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUBCOMMANDS.items()))


_EXAMPLES = """\b
Examples:
  reconcile init --from-slurm head site   start from a live cluster
  reconcile --dry-run                     see what would move, and why
  reconcile --yes --wait 2h               apply, and stay for busy nodes
  reconcile --yes --watch 60s             keep the fleet converged
  reconcile explain n042                  why a node is where it is

\b
Exit codes: 0 done, 1 failed, 2 bad input, 3 refused,
4 not converged (with --check or --wait).
"""


@click.group(
    cls=_LazyGroup,
    invoke_without_command=True,
    epilog=_EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@site_options
@apply_options
@click.option("--check", is_flag=True, help="A dry run that exits 4 unless converged.")
@click.option("--limit", metavar="PATTERN", help="Move only the nodes that match.")
@click.option("--watch", type=DURATION, metavar="INTERVAL", help="Run again and again.")
@click.option(
    "--metrics", metavar="[HOST:]PORT", help="With --watch, serve metrics and the status page."
)
@click.option("--snapshot", type=FILE, help="Plan offline, from this snapshot.")
@click.option("--at", type=TIME, help="Preview the plan at another moment.")
@click.option("--out", type=FILE, callback=writable, help="Save the dry run's plan here.")
@click.option("--plan", type=FILE, help="Do the moves of this saved plan, and no others.")
@click.version_option(__version__, message="reconcile %(version)s")
@click.pass_context
def reconcile(context: click.Context, /, **flags: Any) -> None:
    """Move machines between groups until the fleet matches the policy.

    With no command: show the plan, ask, and apply it.
    """
    if context.invoked_subcommand is None:
        from reconciler.cli.flags import Flags
        from reconciler.cli.reconcile import reconcile

        reconcile(context.ensure_object(Options), Flags(**flags))
    # Ignoring --dry-run here would turn a look into a change.
    for name in flags:
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            option, command = f"--{name.replace('_', '-')}", context.invoked_subcommand
            raise click.UsageError(
                f"{option} can't come before `{command}`. If that takes it, put it after."
            )


def main() -> None:
    # Big inputs are many long-lived objects in no cycle: looking through them again is wasted.
    gc.set_threshold(500_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    ending: list[SystemExit] = []
    # Registered first, so it runs after every other exit handler.
    atexit.register(_skip_teardown, ending)
    try:
        _run(Options())
    except SystemExit as end:
        ending.append(end)
        raise


def _run(options: Options) -> None:
    try:
        reconcile.main(prog_name="reconcile", obj=options)
    except Exception as error:
        if options.debug:
            raise
        from reconciler.report.words import printable

        click.echo("\n".join(map(printable, describe(error).split("\n"))), err=True)
        sys.exit(
            2 if isinstance(error, InputError) else 3 if isinstance(error, RefusedError) else 1
        )


def _skip_teardown(ending: list[SystemExit]) -> None:
    """Python would free the run's objects one by one. The exception's frames have kept them."""
    if ending and isinstance(code := ending[0].code, int):
        # Output that can't be written is left for Python to report.
        with suppress(OSError):
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(code)
