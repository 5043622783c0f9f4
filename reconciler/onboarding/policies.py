"""The policy that `reconcile init` writes: the cluster as it is, so its first plan is empty."""

import json
import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import count

from reconciler.documents.units import BOOLEANS
from reconciler.onboarding.discovery import Discovery
from reconciler.onboarding.inventories import Patterns

_WORKER = """\
  # A worker that can borrow nodes. They are drained in Slurm first, and stay so while away.
  # render:
  #   driver: systemd
  #   unit: render-worker.service
  #   drain: renderctl pause
  #   undrain: renderctl resume
  #   busy: renderctl is-busy
  #   drained: renderctl is-paused
  #   files: {/etc/render/worker.env: ../templates/worker.env.j2}
"""
_POOLS = """\
pools:
  # Shares are of the nodes that are in service. To follow the queues instead, remove the split
  # and set the algorithm to deadline or fair_share.
  main:
    share: 100%
    algorithm: static
    split:"""
_GUARDS = """
# These are the defaults. `reconcile --allow GUARD` lifts one for one run.
guards:
  in_flight: 10%    # of the fleet may be draining at once
  max_change: 50%   # an edit that moves more than this is refused
"""


def policy(found: Discovery, patterns: Patterns) -> str:
    # A node that has only just stopped responding keeps its place.
    counts = {
        group: sum(not seen.held or seen.absent for seen in members.values())
        for group, members in found.members.items()
    }
    lines = [
        "# Edit the split, then run `reconcile --dry-run` to see what would move.",
        "version: 1",
        f"nodes: {_scalar(':'.join(patterns.fleet))}",
        "",
        *(f"# Partition {name} is left alone: {why}." for name, why in found.left_alone.items()),
        "groups:",
        *(line for group in counts for line in _group(group, found, patterns)),
        _WORKER,
        _POOLS,
        *(
            f"      {_scalar(group)}: {share}   # {counts[group]:,} when this was written"
            for group, share in shares(counts).items()
        ),
        _GUARDS,
    ]
    return "\n".join(lines)


def shares(counts: Mapping[str, int]) -> dict[str, str]:
    """Percentages with as few decimals as give these counts back. The largest takes the rest.

    Counts would do for today, but would make a node spare when it returns from repair.
    """
    total = max(1, sum(counts.values()))
    largest = max(reversed(list(counts)), key=counts.__getitem__)
    exact = {name: Fraction(100 * n, total) for name, n in counts.items() if name != largest}
    digits = next(
        digits
        for digits in count()
        if sum(abs(round(share, digits) - share) for share in exact.values()) * total < 25
    )
    written = {name: f"{float(round(share, digits)):.{digits}f}%" for name, share in exact.items()}
    rest = 100 - sum(round(share, digits) for share in exact.values())
    return {name: written.get(name, f"{float(rest):.{digits}f}%") for name in counts}


def _group(group: str, found: Discovery, patterns: Patterns) -> Iterator[str]:
    yield f"  {_scalar(group)}:"
    yield "    driver: slurm"
    yield f"    controller: {_scalar(patterns.controller)}"
    if found.partitions[group] != group:
        yield f"    partition: {_scalar(found.partitions[group])}"
    if all(seen.held for seen in found.members[group].values()):
        yield "    min: 0   # none of its nodes was in service. The default is 1."
    yield "    # membership_file: /etc/slurm/reconcile.conf   # `reconcile doctor` says why"


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[a-zA-Z_]([\w.:-]*\w)?", text)
    special = text.lower() in ("null", *BOOLEANS)
    return text if plain and not special else json.dumps(text, ensure_ascii=False)
