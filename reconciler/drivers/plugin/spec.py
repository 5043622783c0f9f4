"""The keys of a group that a plugin runs."""

from collections.abc import Collection
from typing import ClassVar, Self

from reconciler.drivers.descriptor import Descriptor
from reconciler.drivers.registry import BUILT_IN
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group
from reconciler.model.specs import PluginRef
from reconciler.schema import shapes as a
from reconciler.schema.entry import Entry
from reconciler.schema.plugins import plugin_ref
from reconciler.schema.scope import Scope


@frozen
class PluginSpec(Descriptor):
    kind = "plugin"
    keys: ClassVar[a.Schema] = {"options": a.OPTIONS}

    reference: PluginRef

    @classmethod
    def read(cls, name: str, group: Entry, scope: Scope, earlier: Collection[Group]) -> Self | None:
        reference = plugin_ref(group, "driver", BUILT_IN, scope)
        return cls(reference) if reference else None

    @classmethod
    def module(cls) -> str:
        return "reconciler.plugins.drivers"

    @property
    def identity(self) -> str:
        return f"plugin {self.reference.name}"

    @property
    def plugin(self) -> PluginRef:
        return self.reference
