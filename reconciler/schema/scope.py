"""What a policy's words refer to: hosts of the inventory, and files beside the policy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from reconciler.model.names import fold
from reconciler.schema.entry import Entry


@dataclass(slots=True)
class Scope:
    select: Callable[[str], list[str]]
    folder: Path
    fleet: frozenset[str] = frozenset()
    templates: dict[str, str] = field(default_factory=dict)
    """The text of each template file, by its name in the policy."""
    _selected: dict[str, tuple[str, ...]] = field(default_factory=dict)
    _within: dict[tuple[str, ...], frozenset[str]] = field(default_factory=dict)

    def hosts(self, entry: Entry, pattern: str | None = None) -> tuple[str, ...]:
        """In inventory order. Empty only where a mistake has been reported, or nothing given."""
        if not entry.items:
            return ()
        if pattern is None:
            pattern = ",".join(item.value for item in entry.items)
        if pattern not in self._selected:
            try:
                self._selected[pattern] = tuple(self.select(pattern))
            except ValueError as error:
                entry.fail(str(error))
                return ()
        if not self._selected[pattern]:
            entry.fail(f'"{pattern}" matches no host of the inventory.')
        return self._selected[pattern]

    def first_host(self, entry: Entry) -> str | None:
        return next(iter(self.hosts(entry)), None)

    def only_host(self, entry: Entry) -> str | None:
        if len(hosts := self.hosts(entry)) > 1:
            entry.fail(f"must be exactly one host, but matches {some(hosts)}.")
        return next(iter(hosts), None)

    def nodes(self, entry: Entry, pattern: str | None = None) -> frozenset[str]:
        """The fleet's nodes that match. With no pattern given, all of them."""
        if not entry.given:
            return self.fleet
        hosts = self.hosts(entry, pattern)
        if hosts not in self._within:
            self._within[hosts] = self.fleet.intersection(hosts)
        if hosts and self.fleet and not self._within[hosts]:
            entry.fail(f"matches only hosts outside the fleet: {some(hosts)}.")
        return self._within[hosts]

    def path(self, entry: Entry) -> Path:
        return self.folder / str(entry.value)


def some(names: frozenset[str] | tuple[str, ...]) -> str:
    """A few of them, for a message."""
    shown = sorted(names)[:8]
    return fold(shown) + (f" and {len(names) - len(shown):,} more" if len(names) > 8 else "")
