"""The interface's last form, whose methods take lists of nodes and answer with tables."""

from typing import Any

from reconciler.plugins.resource_control.api import Control


def one_at_a_time(plugin: Any) -> Control:
    return plugin if hasattr(plugin, "check_node_state") else _OneNode(plugin)


class _OneNode:
    def __init__(self, plugin: Any) -> None:
        self._plugin = plugin

    def check_resource_manager_installed(self) -> bool:
        return bool(self._plugin.check_resource_manager_running())

    def check_node_state(self, node_name: str) -> tuple[int, Any]:
        code, table = self._plugin.check_nodes_state([node_name])
        if code:
            return code, table
        header, *rows = (line.split() for line in table.strip().split("\n"))
        # sinfo has a row for every partition, with no node list where it lacks the node.
        full = (dict(zip(header, row, strict=True)) for row in rows if len(row) == len(header))
        states = {row.get("STATE") for row in full}
        return (0, states.pop()) if len(states) == 1 and all(states) else (1, "no one STATE for it")

    def remove_node_from_resource_pool(self, node_name: str) -> tuple[int, Any]:
        code, said = self._plugin.remove_nodes_from_resource_pool([node_name])
        return code, said

    def add_node_to_resource_pool(self, node_name: str) -> tuple[int, Any]:
        code, said = self._plugin.add_nodes_to_resource_pool([node_name])
        return code, said
