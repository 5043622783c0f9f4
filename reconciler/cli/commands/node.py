"""`reconcile node`: one-off work, through the same engine and guards as a policy's."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import click

from reconciler.api.origin import actor
from reconciler.api.site import Site, select
from reconciler.cli.cluster import connect, take_snapshot
from reconciler.cli.options import Options, apply_options, pass_options, site_options
from reconciler.cli.runs import How, carry_out
from reconciler.cli.site import load_site
from reconciler.model.errors import FailedError, InputError, Mistake, did_you_mean
from reconciler.model.names import fold
from reconciler.model.snapshot import NodeState
from reconciler.report.nodes import render_nodes

_EXAMPLES = """\b
Examples:
  reconcile node check 'n[01-08]'
  reconcile node remove n03 --wait 4h
  reconcile node add n03 --group batch
"""
_nodes = click.argument("nodes", nargs=-1, required=True)


@click.group(epilog=_EXAMPLES)
@site_options
def command() -> None:
    """Check, add or remove nodes by hand. NODES are names, ranges or Ansible patterns."""


@command.command()
@_nodes
@click.option("--group", help="Exit 4 unless all of them are at work in this group.")
@site_options
@pass_options
def check(options: Options, nodes: Sequence[str], group: str | None) -> None:
    """Show where nodes are and what they are doing."""
    site = load_site(options)
    names = set(_names(site, nodes, group))
    snapshot = take_snapshot(options, site)
    seen = [node for node in snapshot.nodes if node.name in names]
    click.echo(render_nodes(seen, options.format, simulated=snapshot.simulated))
    if unknown := [node.name for node in seen if node.state == "unknown"]:
        causes = (problem.message for problem in snapshot.problems)
        raise FailedError("\n".join([*causes, f"{fold(unknown)} could not be read."]))
    if group and not all(_works_in(group, node) for node in seen):
        raise SystemExit(4)


@command.command()
@_nodes
@click.option("--group", help="Where to put them. By default, where they were removed from.")
@apply_options
@site_options
@pass_options
def add(options: Options, /, nodes: Sequence[str], group: str | None, **how: Any) -> None:
    """Put nodes to work, and let the policy move them again."""
    site = load_site(options)
    names = _names(site, nodes, group)
    if group and (barred := set(names) - site.policy.groups[group].nodes):
        message = f"the policy doesn't let {fold(barred)} join {group}."
        raise InputError(Mistake("--group", None, message))
    _carry_out(options, site, How(**how), names, group, "")


@command.command()
@_nodes
@click.option("--group", help="Only those that are in this group.")
@apply_options
@site_options
@pass_options
def remove(options: Options, /, nodes: Sequence[str], group: str | None, **how: Any) -> None:
    """Drain nodes and take them out of their groups, until `reconcile node add`."""
    site = load_site(options)
    who = f"removed by {actor()} on {datetime.now(UTC):%Y-%m-%d}"
    _carry_out(options, site, How(**how), _names(site, nodes, group), group, who)


def _names(site: Site, patterns: Sequence[str], group: str | None) -> list[str]:
    groups = site.policy.groups
    if group is not None and group not in groups:
        hint = did_you_mean(group, groups) or f" It has {', '.join(groups)}."
        message = f'the policy has no group "{group}".{hint}'
        raise InputError(Mistake("--group", None, message))
    return list(dict.fromkeys(name for each in patterns for name in select(site, each, "NODES")))


def _works_in(group: str, node: NodeState) -> bool:
    return node.group == group and node.state in ("idle", "busy")


def _carry_out(
    options: Options, site: Site, how: How, names: list[str], group: str | None, remover: str
) -> None:
    with connect(options, site) as connection:
        from reconciler.engine.manual import ByHand

        carry_out(options, connection, ByHand(names, group, remover), how)
