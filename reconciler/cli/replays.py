"""The options that `simulate` and `tune` share: which jobs are replayed, and how."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reconciler.cli.options import DURATION, FILE, F
from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Fleet
from reconciler.model.snapshot import NodeState

if TYPE_CHECKING:
    from reconciler.simulation.beginning import Members
    from reconciler.simulation.controller import Timing
    from reconciler.simulation.traces.records import Trace
    from reconciler.simulation.workload import GroupBy, Selection


@dataclass
class Replaying:
    traces: Sequence[Path]
    columns: dict[str, str]
    group_by: "GroupBy"
    mapping: dict[str, str]
    scavengers: tuple[str, ...]
    load: float
    widest: int | None
    interval: float
    move_time: float | None
    boot_time: float
    timezone: tzinfo
    snapshot: Path | None

    def __post_init__(self) -> None:
        if not 0.001 <= self.load <= 1000:
            raise click.UsageError("--load must be between 0.001 and 1000.")
        if self.interval < 1:
            raise click.UsageError("--interval must be at least 1s.")

    def trace(self) -> "Trace":
        from reconciler.simulation.traces import load_traces

        return load_traces(list(map(_or_sample, self.traces)), self.timezone, self.columns)

    def selection(self) -> "Selection":
        from reconciler.simulation.workload import Selection

        return Selection(self.group_by, self.mapping, self.load, self.widest, self.scavengers)

    def timing(self) -> "Timing":
        from reconciler.simulation.controller import Timing

        return Timing(self.interval, self.move_time, boot_s=self.boot_time)

    def with_hardware(self, fleet: Fleet) -> Fleet:
        seen = self._seen
        if self.snapshot and seen.keys().isdisjoint(fleet):
            raise InputError(Mistake(str(self.snapshot), None, "has no node of the fleet."))
        return {n: node.with_hardware(seen[n]) if n in seen else node for n, node in fleet.items()}

    def members(self) -> "Members | None":
        if not self.snapshot:
            return None
        return {name: node.group for name, node in self._seen.items() if node.group}

    @cached_property
    def _seen(self) -> dict[str, NodeState]:
        from reconciler.documents.snapshot import load_snapshot

        nodes = load_snapshot(self.snapshot).nodes if self.snapshot else ()
        return {node.name: node for node in nodes}


def _or_sample(trace: Path) -> Path:
    if trace == Path("sample") and not trace.is_file():
        return Path(str(files("reconciler") / "simulation/demo/sample.swf"))
    return trace


def _pairs(flag: str, name: str, shape: str, words: str) -> Callable[[F], F]:
    def read(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> Any:
        if wrong := [text for text in given if "=" not in text]:
            raise click.BadParameter(f'"{wrong[0]}" is not {shape}.')
        # A group's name has no "=", and nor has a column's.
        split = str.rsplit if shape.endswith("GROUP") else str.split
        return dict(split(text, "=", 1) for text in given)

    return click.option(flag, name, multiple=True, callback=read, metavar=shape, help=words)


def _zone(context: click.Context, parameter: click.Parameter, name: str | None) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter(
            f'"{name}" is no time zone. Write it like Europe/Berlin.'
        ) from None


def replay_options(command: F) -> F:
    """The fields of `Replaying`."""
    option = click.option
    options: list[Callable[[F], F]] = [
        option(
            "--trace",
            "traces",
            type=FILE,
            required=True,
            multiple=True,
            help="SWF, sacct --parsable2 or CSV, a folder of them, or `sample`.",
        ),
        _pairs("--column", "columns", "NAME=HEADER", "A CSV's header for submit, runtime, cpus…"),
        option(
            "--group-by",
            type=click.Choice(["partition", "queue", "user"], case_sensitive=False),
            default="partition",
            show_default=True,
            help="What decides a job's group. Users are dealt over the groups.",
        ),
        _pairs("--map", "mapping", "NAME=GROUP", "The group of one partition, queue or user."),
        option(
            "--scavenger",
            "scavengers",
            multiple=True,
            metavar="NAME",
            help="A partition or queue whose jobs fill idle room, and give way.",
        ),
        option("--load", type=float, default=1.0, help="2 makes jobs arrive twice as fast."),
        option("--widest", type=click.IntRange(1), metavar="NODES", help="Leave out wider jobs."),
        option(
            "--interval", type=DURATION, default="60s", show_default=True, help="Between cycles."
        ),
        option(
            "--move-time",
            type=DURATION,
            help="For every move. Default: the first policy's move_time, or else 2m.",
        ),
        option("--boot-time", type=DURATION, default="5m", show_default=True, help="For `power`."),
        option("--timezone", callback=_zone, metavar="ZONE", help="Of the times. Default: UTC."),
        option("--snapshot", type=FILE, help="Begin with its groups and its hardware."),
    ]
    for each in reversed(options):
        command = each(command)
    return command
