"""The names that a plugin imports from `Deadline.Balancer` and `Deadline.Scripting`."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from reconciler.documents.units import parse_flag


class Event:
    """A .NET event."""

    def __init__(self) -> None:
        self.handler: Callable[[Any], Any] | None = None

    def __iadd__(self, handler: Callable[[Any], Any]) -> Self:
        self.handler = handler
        return self


def _entry(convert: Callable[[str], Any]) -> Callable[..., Any]:
    def get(self: "BalancerPluginWrapper", key: str) -> Any:
        if key.lower() not in self.config_entries:
            raise LookupError(f'the option "{key}" is not set, and has no Default in the .param')
        return convert(self.config_entries[key.lower()])

    return get


def _entry_with_default(convert: Callable[[str], Any]) -> Callable[..., Any]:
    def get(self: "BalancerPluginWrapper", key: str, default: Any) -> Any:
        text = self.config_entries.get(key.lower())
        return default if text is None else convert(text)

    return get


class BalancerPluginWrapper:
    config_entries: ClassVar[Mapping[str, str]] = {}
    """On the class, as a plugin may read its options in its constructor."""

    def __new__(cls, *arguments: object, **settings: object) -> Self:
        # Plugins never call the base constructor.
        plugin = super().__new__(cls)
        vars(plugin)["BalancerAlgorithmCallback"] = Event()
        return plugin

    GetConfigEntry = _entry(str)
    GetBooleanConfigEntry = _entry(parse_flag)
    GetIntegerConfigEntry = _entry(int)
    GetFloatConfigEntry = _entry(float)
    GetConfigEntryWithDefault = _entry_with_default(str)
    GetBooleanConfigEntryWithDefault = _entry_with_default(parse_flag)
    GetIntegerConfigEntryWithDefault = _entry_with_default(int)
    GetFloatConfigEntryWithDefault = _entry_with_default(float)


class ClientUtils:
    @staticmethod
    def LogText(text: object) -> None:
        sys.stderr.write(f"{text}\n")


@dataclass
class GroupTargetStruct:
    Name: str = ""
    Count: int = 0


@dataclass
class CloudRegionTargetStruct:
    RegionID: str = ""
    RegionName: str = ""
    GroupTargets: Sequence[GroupTargetStruct] = ()


@dataclass
class BalancerTargetStruct:
    ErrorEncountered: bool = False
    ErrorMessage: str = ""
    Message: str = ""
    CloudRegionTargets: Sequence[CloudRegionTargetStruct] | None = None
    Time: object = None


MODULES = {
    "Deadline.Balancer": (
        BalancerPluginWrapper,
        BalancerTargetStruct,
        CloudRegionTargetStruct,
        GroupTargetStruct,
    ),
    "Deadline.Scripting": (ClientUtils,),
}
