"""The answer of `reconcile explain`."""

from collections.abc import Mapping
from typing import Literal

from reconciler.model.frozen import frozen

Fact = str | float | tuple[str, ...] | None


@frozen
class Explanation:
    kind: Literal["node", "group", "job"]
    name: str
    summary: str
    because: tuple[str, ...]
    facts: Mapping[str, Fact]
    """The numbers behind it. None is one that doesn't apply or isn't known."""
