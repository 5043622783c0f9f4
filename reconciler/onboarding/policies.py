"""The policy that `reconcile init` writes. It moves nothing until someone edits it.

Each group owns the nodes that it has and lends none, so its one pool has nothing to give.
"""

import json
import re
from collections.abc import Iterator

from reconciler.documents.units import BOOLEANS
from reconciler.onboarding.layout import Layout, NewGroup
from reconciler.onboarding.patterns import Patterns

_GROUPS = """\
# Each group owns the nodes that it has today, and lends none. To let one lend its idle nodes to
# groups in which work waits, change its `loans`. They come back when its own work needs them:
#   loans: {max: 50%}
#   loans: {to: [GROUP], max: 50%, after: 10m, recall: 4h}
groups:"""
_WORKER = """\
  # A worker that borrows nodes while its queue has work.
  # {name}:
  #   driver: systemd
  #   unit: render-worker.service
  #   drain: renderctl pause
  #   undrain: renderctl resume
  #   drained: renderctl is-paused
  #   busy: renderctl is-busy
  #   files: {{/etc/render/worker.env: ../templates/worker.env.j2}}
  #   demand: {{host: {host}, command: renderctl queue --json}}
"""
_REST = """\
# Lent nodes go to the work that is due soonest.
pools:
  main: {share: 100%, algorithm: deadline}

# These are the defaults. `reconcile --allow GUARD` lifts one for one run.
guards:
  in_flight: 10%    # of the fleet may be draining at once
  max_change: 50%   # an edit that moves more than this is refused
"""


def policy(layout: Layout, patterns: Patterns) -> str:
    left_alone = (
        f"# {system.kind.noun.capitalize()} {name} is left alone: {why}."
        for system in layout.systems
        for name, why in system.found.left_alone.items()
    )
    host, example = _scalar(layout.state_host), "farm" if "render" in layout.groups else "render"
    lines = [
        "# The fleet as it is. Edit it, then run `reconcile --dry-run` to see what would move.",
        "version: 1",
        f"nodes: {_scalar(patterns.fleet)}",
        "",
        *left_alone,
        _GROUPS,
        *(line for name, group in layout.groups.items() for line in _group(name, group, patterns)),
        _WORKER.format(name=example, host=host),
        _REST,
        "# This host keeps the lock, the journal and what runs must remember.",
        f"state: {{host: {host}}}",
        "",
    ]
    return "\n".join(lines)


def _group(name: str, group: NewGroup, patterns: Patterns) -> Iterator[str]:
    kind, found = group.system.kind, group.found
    keys = {"driver": kind.kind}
    if group.system.host:
        keys[kind.host_key] = patterns.hosts[kind.kind]
    if found.name_key and found.name != name:
        keys[found.name_key] = found.name
    yield f"  {_scalar(name)}:"
    yield from (f"    {key}: {_scalar(value)}" for key, value in {**keys, **found.settings}.items())
    yield from (f"    # {line}" for line in found.advice)
    if patterns.may_join[name]:
        yield f"    nodes: {_scalar(patterns.may_join[name])}"
    if kind.default_min:
        # It could not be met while all of the group's nodes are held.
        yield "    min: 0"
    if group.owns:
        yield f"    owns: {_scalar(patterns.owns[name])}"
        yield "    loans: {max: 0}"


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[a-zA-Z_]([\w./=-]|:(?=\w)| (?=\w))*", text)
    special = text.lower() in ("null", *BOOLEANS)
    return text if plain and not special else json.dumps(text, ensure_ascii=False)
