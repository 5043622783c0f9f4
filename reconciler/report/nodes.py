"""What `reconcile node check` saw."""

from collections.abc import Sequence

from reconciler.model.snapshot import NodeState
from reconciler.report.json_result import json_result
from reconciler.report.tables import table
from reconciler.report.words import SIMULATED, folded


def render_nodes(nodes: Sequence[NodeState], format: str, *, simulated: bool) -> str:
    if format == "json":
        listed = [
            {"name": node.name, "group": node.group, "state": node.state, "reason": _detail(node)}
            for node in nodes
        ]
        return json_result(nodes=listed, simulated=simulated)
    alike: dict[tuple[str, str, str], list[str]] = {}
    for node in nodes:
        alike.setdefault((node.group or "spare", node.state, _detail(node)), []).append(node.name)
    rows = [(folded(names, 60), f"{len(names):,}", *key) for key, names in sorted(alike.items())]
    shown = table(("Nodes", "Count", "Group", "State", "Why"), rows, format, numeric=(1,))
    return f"{SIMULATED}\n\n{shown}" if simulated else shown


def _detail(node: NodeState) -> str:
    if node.state == "draining":
        return f"on its way to {node.to or 'spare'}"
    if node.also_in:
        return f"also in {', '.join(node.also_in)}"
    return node.reason or node.unsettled
