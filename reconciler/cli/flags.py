"""The flags of `reconcile` with no subcommand."""

from datetime import datetime
from pathlib import Path

import click

from reconciler.model.frozen import frozen


@frozen
class Flags:
    dry_run: bool
    yes: bool
    check: bool
    wait: float | None
    watch: float | None
    metrics: str | None
    limit: str | None
    allow: tuple[str, ...]
    snapshot: Path | None
    at: datetime | None
    out: Path | None
    plan: Path | None

    @property
    def looks_only(self) -> bool:
        return bool(self.dry_run or self.check or self.snapshot or self.at)


_CLASHES = {
    "watch": ("check", "wait", "snapshot", "at", "out", "plan"),
    "plan": ("limit", "snapshot", "at", "out"),
    "wait": ("dry_run", "check", "snapshot", "at"),
    "out": ("at",),
    "yes": ("snapshot", "at"),
}


def check_usage(flags: Flags) -> None:
    for name, others in _CLASHES.items():
        for other in others:
            if getattr(flags, name) and getattr(flags, other):
                raise click.UsageError(f"--{name} can't be used with --{other.replace('_', '-')}.")
    if flags.out and not flags.looks_only:
        raise click.UsageError("--out saves the plan of a --dry-run.")
    if flags.metrics and not flags.watch:
        raise click.UsageError("--metrics needs --watch.")
    if flags.watch == 0:
        raise click.UsageError("--watch needs an interval above zero.")
