"""The classes that a plugin imports from `control`."""

from typing import Any, Protocol


class ResourceControl:
    """A base with no behaviour. `Control` is what a subclass must have."""


class PluginMetadataInterface:
    """A subclass has `category`, `name`, `priority` and `create_instance`."""


class Control(Protocol):
    def check_resource_manager_installed(self) -> bool: ...

    def check_node_state(self, node_name: str) -> tuple[int, Any]: ...

    def remove_node_from_resource_pool(self, node_name: str) -> tuple[int, Any]: ...

    def add_node_to_resource_pool(self, node_name: str) -> tuple[int, Any]: ...


MODULES = {
    "control.plugin.manager": (PluginMetadataInterface,),
    "control.resource.resource_control": (ResourceControl,),
}
