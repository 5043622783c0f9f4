"""The decorator of values that never change."""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """A slotted, hashable dataclass, whose fields the type checker lets nobody assign.

    With `dataclass(frozen=True)` a node takes several times as long to make, and compiling six
    methods for each class is a large part of a run's start.
    """
    # For a class with no docstring, dataclass would work out a signature.
    cls.__doc__ = cls.__doc__ or cls.__name__
    made: Any = dataclass(slots=True, eq=False, repr=False)(cls)
    key = attrgetter("__class__", *(each.name for each in fields(made) if each.compare))
    made.__eq__ = lambda a, b: key(a) == key(b) if type(a) is type(b) else NotImplemented
    made.__hash__ = lambda value: hash(key(value))
    made.__repr__ = _show
    return made  # type: ignore[no-any-return]


def _show(value: Any) -> str:
    shown = (f"{each.name}={getattr(value, each.name)!r}" for each in fields(value) if each.repr)
    return f"{type(value).__name__}({', '.join(shown)})"
