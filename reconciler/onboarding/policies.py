"""The policy that `reconcile init` writes. It moves nothing until someone edits it.

Each partition has a pool of its own nodes. Shares of one pool for all would be worked out afresh
whenever a node is held, and would then take another partition's node in its place.
"""

import json
import re
from collections.abc import Iterator

from reconciler.documents.units import BOOLEANS
from reconciler.onboarding.discovery import Discovery
from reconciler.onboarding.patterns import Patterns

_GROUPS = """\
# A group's `nodes` are those that may ever join it, under any algorithm. Each has a node that no
# other may take, so it needs no `min`. Slurm refuses jobs for an empty partition: if you let
# another group take all of its nodes, delete its `min: 0`.
groups:"""
_WORKER = """\
  # A worker that can borrow nodes. They stay in their partitions, under a reservation of ours.
  # render:
  #   driver: systemd
  #   nodes: {nodes}
  #   unit: render-worker.service
  #   drain: renderctl pause
  #   undrain: renderctl resume
  #   drained: renderctl is-paused
  #   busy: renderctl is-busy
  #   files: {{/etc/render/worker.env: ../templates/worker.env.j2}}
"""
_POOLS = """\
# Each partition keeps its own nodes. To give two away, add to its split a group that they may join:
#   split: {{{giver}: rest, {taker}: 2}}
# To follow the queues instead, replace all of these pools with:
#   main: {{share: 100%, algorithm: deadline}}
pools:"""
_GUARDS = """
# These are the defaults. `reconcile --allow GUARD` lifts one for one run.
guards:
  in_flight: 10%    # of the fleet may be draining at once
  max_change: 50%   # an edit that moves more than this is refused
"""


def policy(found: Discovery, patterns: Patterns) -> str:
    sharers = [_scalar(group) for group in found.members if group not in found.special]
    giver, taker, *_ = *(sharers or [_scalar(next(iter(found.members)))]), "render"
    lines = [
        "# The cluster as it is. Edit it, then run `reconcile --dry-run` to see what would move.",
        "version: 1",
        f"nodes: {_scalar(patterns.fleet)}",
        "",
        *(f"# Partition {name} is left alone: {why}." for name, why in found.left_alone.items()),
        _GROUPS,
        *(line for group in found.members for line in _group(group, found, patterns)),
        _WORKER.format(nodes=_scalar(patterns.plain or next(iter(patterns.homes.values())))),
        _POOLS.format(giver=giver, taker=taker),
        *(line for group, home in patterns.homes.items() for line in _pool(group, home)),
        _GUARDS,
        "# This host keeps the lock, the journal and what runs must remember.",
        f"state: {{host: {_scalar(found.controller.name)}}}",
        "",
    ]
    return "\n".join(lines)


def _group(group: str, found: Discovery, patterns: Patterns) -> Iterator[str]:
    yield f"  {_scalar(group)}:"
    yield "    driver: slurm"
    yield f"    controller: {_scalar(patterns.controller)}"
    if found.partitions[group] != group:
        yield f"    partition: {_scalar(found.partitions[group])}"
    home = patterns.homes[group]
    if why := found.special.get(group):
        yield f"    nodes: {_scalar(home)}   # only its own, as {why}"
    else:
        terms = dict.fromkeys(filter(None, f"{home}:{patterns.plain}".split(":")))
        yield f"    nodes: {_scalar(':'.join(terms))}"
    yield "    min: 0"
    yield "    # membership_file: /etc/slurm/reconcile.conf   # slurm.conf: Include reconcile.conf"


def _pool(group: str, home: str) -> Iterator[str]:
    yield f"  {_scalar(group)}:"
    yield f"    nodes: {_scalar(home)}"
    yield "    share: 100%"
    yield "    algorithm: static"
    yield f"    split: {{{_scalar(group)}: rest}}"


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[a-zA-Z_]([\w.:-]*\w)?", text)
    special = text.lower() in ("null", *BOOLEANS)
    return text if plain and not special else json.dumps(text, ensure_ascii=False)
