"""`reconcile tune`."""

import codecs
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reconciler.cli.options import DURATION, Options, pass_options, site_options
from reconciler.cli.replays import Replaying, replay_options
from reconciler.cli.site import load_site
from reconciler.cli.terminal import Bar
from reconciler.config.settings import inventory_paths, policy_path
from reconciler.model.fleet import Fleet
from reconciler.model.policy import Policy
from reconciler.model.tuning import OBJECTIVES

if TYPE_CHECKING:
    from reconciler.config.inventory import Inventory

_EXAMPLES = """\b
Examples:
  reconcile tune --trace jobs.txt --snapshot now.json > tuned.patch
  git apply tuned.patch
  reconcile tune --trace jobs.txt --objective missed --keep 'groups.*.min'
"""


@click.command(epilog=_EXAMPLES, context_settings={"show_default": True})
@replay_options
@click.option(
    "--objective", type=click.Choice(list(OBJECTIVES)), default="wait", help="What to cut."
)
@click.option("--keep", multiple=True, metavar="KEY", help="Leave these alone. It may have a *.")
@click.option("--trials", type=click.IntRange(1), default=200, help="How many policies to try.")
@click.option("--time-limit", type=DURATION, default="10m", help="Stop sooner, with the best yet.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Of the search.")
@click.option("--processes", type=click.IntRange(1), help="Replays at once. Default: one a core.")
@site_options
@pass_options
def command(
    options: Options,
    /,
    objective: str,
    keep: tuple[str, ...],
    trials: int,
    time_limit: float,
    seed: int,
    processes: int | None,
    **flags: Any,
) -> None:
    """Search for the settings that would have served a job history best, and print a patch.

    It tunes on the first part of the trace, and proposes only what also wins on the rest. No host
    is contacted, and no file is changed.
    """
    from reconciler.config.policy.load import FILE_LIMIT_MIB
    from reconciler.documents.text import decode, read_bytes
    from reconciler.report.tuning import render
    from reconciler.simulation.tuning import Brief, PolicyFile, tune

    asked = Replaying(**flags)
    load_site(options)
    path = policy_path(options.policy)
    if not path.is_file():
        raise click.UsageError("The policy must be a file, since the result is a patch for it.")
    data = read_bytes(path, FILE_LIMIT_MIB)
    mark = "\ufeff" if data.startswith(codecs.BOM_UTF8) else ""
    read = partial(_read, options.inventories, path, asked)
    file = PolicyFile(_name(path), decode(data, str(path)), read, mark)
    brief = Brief(objective, trials, seed, time_limit, keep, processes)
    with closing(Bar(True)) as bar:
        bar("reading the trace", 0, 0)
        found = tune(
            file, asked.trace(), asked.selection(), asked.timing(), asked.members(), brief, bar
        )
    # As bytes, since a patch must match the file whatever the terminal's encoding.
    click.echo(render(found, options.format).encode(errors="replace"), nl=False)


def _name(path: Path) -> str:
    """A patch can't reach above the folder that it is applied in, or through a link."""
    real, here = path.resolve(), Path.cwd().resolve()
    return real.relative_to(here).as_posix() if real.is_relative_to(here) else real.name


def _read(
    sources: tuple[Path, ...], path: Path, asked: Replaying, text: str
) -> tuple[Policy, Fleet]:
    from reconciler.config.policy.load import load_policy
    from reconciler.plugins.algorithms import bind_algorithms

    policy, fleet = load_policy(path, _inventory(sources), text)
    return bind_algorithms(policy), asked.with_hardware(fleet)


@cache
def _inventory(sources: tuple[Path, ...]) -> "Inventory":
    from reconciler.config.inventory import load_inventory

    return load_inventory(inventory_paths(sources))
