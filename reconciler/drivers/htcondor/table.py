"""ClassAds as rows of tab-separated values, which HTCondor's tools evaluate for us.

Their JSON would leave expressions such as `RequestMemory` unevaluated.
"""

from dataclasses import field, fields
from typing import Any, Generic, TypeVar

from reconciler.model.errors import FailedError
from reconciler.remote.commands import Result, gist

T = TypeVar("T")

_LARGEST = 2**33
"""Users write their jobs' numbers, and a time beyond this could not be made a date."""


def text(expression: str) -> Any:
    """Empty if it is undefined. The tools would print a tab or a newline in it as it is."""
    value = f'replaceall("[[:cntrl:]]", string(({expression}) ?: ""), " ")'
    return field(metadata={"column": value, "read": str})


def number(expression: str) -> Any:
    """0 if it is undefined."""
    return field(metadata={"column": f"int({expression})", "read": _number})


def flag(expression: str) -> Any:
    return field(metadata={"column": f"({expression}) =?= true", "read": "true".__eq__})


def _number(cell: str) -> int:
    return 0 if cell in ("undefined", "error") else min(max(int(cell), 0), _LARGEST)


class Table(Generic[T]):
    """For a dataclass whose fields are `text`, `number` and `flag`."""

    def __init__(self, row: type[T]) -> None:
        self._row = row
        columns = [column.metadata for column in fields(row)]  # type: ignore[arg-type]
        self._readers = [column["read"] for column in columns]
        self.options = ("-af:t", *(column["column"] for column in columns))

    def read(self, answer: Result) -> list[T]:
        if not answer.ok:
            raise FailedError(answer.complaint)
        return [self._parse(line) for line in answer.text.split("\n") if line]

    def _parse(self, line: str) -> T:
        cells = zip(self._readers, line.split("\t"), strict=True)
        try:
            return self._row(*(read(cell) for read, cell in cells))
        except ValueError as error:
            raise FailedError(f"its answer has the line: {gist(line)}") from error
