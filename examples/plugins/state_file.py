"""A resource manager that is one JSON file of node states, such as {"n1": "idle"}."""

import json
from pathlib import Path

from control.plugin.manager import PluginMetadataInterface
from control.resource.resource_control import ResourceControl


class PluginMetadata(PluginMetadataInterface):
    def category(self):
        return "resource_control"

    def name(self):
        return "state_file"

    def priority(self):
        return 100

    def create_instance(self, options=None):
        return StateFile(Path(options["path"]))


class StateFile(ResourceControl):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def check_resource_manager_installed(self):
        return self.path.exists()

    def check_node_state(self, node_name):
        state = json.loads(self.path.read_text()).get(node_name)
        return (0, state) if state else (1, "not found")

    def remove_node_from_resource_pool(self, node_name):
        return self._change(node_name, "idle", "drain", {"alloc": 3, "drain": 4}, otherwise=5)

    def add_node_to_resource_pool(self, node_name):
        return self._change(node_name, "drain", "idle", {"alloc": 7, "idle": 8}, otherwise=9)

    def _change(self, node_name, before, after, codes, otherwise):
        code, state = self.check_node_state(node_name)
        if code:
            return code, state
        if state != before:
            return codes.get(state, otherwise), f"{node_name} is {state}"
        self.path.write_text(json.dumps(json.loads(self.path.read_text()) | {node_name: after}))
        return 0, f"{node_name} is now {after}"
