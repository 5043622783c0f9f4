"""Running a Balancer plugin for one cycle."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reconciler.model.algorithm import PoolView
from reconciler.plugins.deadline.api import MODULES, BalancerPluginWrapper, ClientUtils
from reconciler.plugins.deadline.log import Log
from reconciler.plugins.deadline.param import load_param
from reconciler.plugins.deadline.state import state_of
from reconciler.plugins.description import Description, Schema
from reconciler.plugins.loading import load_file, provide, required, summary_of
from reconciler.plugins.wire import MisconductError


class Balancer:
    def __init__(self, folder: Path) -> None:
        script = _file(folder, ".py")
        schema = load_param(_file(folder, ".param"))
        for name, contents in MODULES.items():
            provide(name, contents)
        sys.stdout = sys.stderr = self._log = Log(sys.stderr)
        self._module = load_file(script)
        self._create = required(self._module, "GetBalancerPluginWrapper")
        self.description = Description("Deadline Balancer", summary_of(self._module), schema)

    def decide(self, pool: PoolView, options: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        rules = self.description.schema["properties"]
        BalancerPluginWrapper.config_entries = {
            name.lower(): _as_text(value, rules[name]) for name, value in options.items()
        }
        self._log.take_trouble()
        plugin = self._create()
        callback = getattr(plugin, "BalancerAlgorithmCallback", None)
        handler = getattr(callback, "handler", callback)
        if not callable(handler):
            raise MisconductError("adds no method to BalancerAlgorithmCallback.")
        try:
            targets = handler(state_of(pool))
            if (trouble := self._log.take_trouble()) and not _answers(targets):
                raise MisconductError(f"gave no group a node, and logged an exception: {trouble}")
            return _counts(targets)
        finally:
            self._clean_up(plugin)

    def _clean_up(self, plugin: object) -> None:
        if function := getattr(self._module, "CleanupBalancerPlugin", None):
            function(plugin)
        elif method := getattr(plugin, "Cleanup", None) or getattr(plugin, "CleanUp", None):
            method()


def _file(folder: Path, suffix: str) -> Path:
    """Folders come from Windows, where letter case doesn't matter."""
    wanted = folder.resolve().name + suffix
    for path in sorted(folder.iterdir()):
        if path.name.lower() == wanted.lower():
            return path
    raise MisconductError(f"is a folder, but not a Deadline Balancer plugin: it lacks {wanted}.")


def _as_text(value: object, rule: Schema) -> str:
    if isinstance(value, list):
        return str(rule["separator"]).join(value)
    # To JSON Schema 2.0 is a whole number.
    return f"{value:.0f}" if isinstance(value, float) and value.is_integer() else str(value)


def _answers(targets: Any) -> bool:
    """Targets of 0 are what is left of a count that was cut short."""
    regions = getattr(targets, "CloudRegionTargets", None) or ()
    granted = any(group.Count for region in regions for group in region.GroupTargets or ())
    return granted or getattr(targets, "ErrorEncountered", False)


def _counts(targets: Any) -> dict[str, dict[str, Any]]:
    if getattr(targets, "ErrorEncountered", False):
        raise MisconductError(f"reported an error: {targets.ErrorMessage or 'it gave no message'}")
    if getattr(targets, "CloudRegionTargets", None) is None:
        raise MisconductError("returned no BalancerTargetStruct with CloudRegionTargets.")
    if message := getattr(targets, "Message", ""):
        ClientUtils.LogText(message)
    counts: dict[str, dict[str, Any]] = {}
    for region in targets.CloudRegionTargets:
        name = region.RegionID or region.RegionName
        for group in region.GroupTargets or ():
            if name in counts.setdefault(group.Name, {}):
                raise MisconductError(f'gave "{group.Name}" two targets in the region "{name}".')
            counts[group.Name][name] = group.Count
    return counts
