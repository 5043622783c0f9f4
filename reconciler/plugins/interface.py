"""All that a native plugin imports. docs/plugins.md says how the parts fit."""

from collections.abc import Mapping, Sequence
from typing import Any

from reconciler.drivers.interface import Breach, Context, Driver, Observation, Sighting, Sightings
from reconciler.model.algorithm import Counts, PoolView
from reconciler.model.finding import Finding
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.model.snapshot import Bar, Job, Problem, Reservation, Resource, Stuck
from reconciler.remote.commands import Command, Result

__all__ = [
    "Bar",
    "Breach",
    "Command",
    "Counts",
    "Finding",
    "Job",
    "Move",
    "Observation",
    "Options",
    "PluginDriver",
    "PluginSystem",
    "PoolView",
    "Problem",
    "Reservation",
    "Resource",
    "Result",
    "Sighting",
    "Sightings",
    "Stuck",
]

Options = Mapping[str, Any]
"""The policy's `options`, checked against the plugin's `OPTIONS`, with its defaults."""


class PluginDriver(Driver):
    """The driver of one group. A plugin names its subclass as `DRIVER`."""

    def __init__(self, group: Group, context: Context, options: Options) -> None:
        super().__init__([group], context)
        self.group = group
        self.options = options


class PluginSystem(Driver):
    """The one driver of all the groups that name the plugin, such as a scheduler's queues."""

    def __init__(
        self, groups: Sequence[Group], context: Context, options: Mapping[str, Options]
    ) -> None:
        super().__init__(groups, context)
        self.options = options
        """By group."""
