"""Records from CSV, as programs and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from reconciler.documents.coerce import coerce
from reconciler.documents.faults import MAX_FAULTS, Fault, first_of, unknown
from reconciler.documents.json_file import check_count
from reconciler.documents.text import decode
from reconciler.model.errors import InputError, Mistake

TOTALS = ("total", "totals", "grand total", "sum")
_EXCEL_HINT = re.compile(r"\Asep=.(?=[\r\n])", re.IGNORECASE)


def parse_table(
    data: bytes, source: str, layout: Any, review: Callable[[Any], Sequence[Fault]]
) -> list[Any]:
    check_count(data.count(b"\n"), source)
    rows = csv_rows(decode(data, source), source)
    columns = _Columns(*next(rows, (1, [])), layout, source)
    records, lines, mistakes = [], [], []
    for line, cells in rows:
        faults: list[Fault] = []
        record = columns.record(cells, faults)
        if faults:
            mistakes += [_mistake(source, line, fault) for fault in faults]
        else:
            records.append(layout(**record))
            lines.append(line)
        if len(mistakes) > MAX_FAULTS:
            break
    for (index, *rest), fault in review(records)[: MAX_FAULTS + 1]:
        mistakes.append(_mistake(source, lines[int(index)], (tuple(rest), fault)))
    if mistakes:
        raise first_of(sorted(mistakes, key=lambda mistake: mistake.line or 0))
    return records


def _mistake(source: str, line: int, fault: Fault) -> Mistake:
    place, message = fault
    return Mistake(source, line, f"{place[0]}: {message}" if place else message)


def csv_rows(text: str, source: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that has anything in it, and its line."""
    text = _EXCEL_HINT.sub("", text)
    # No column's name holds a separator, so the header settles which one is in use.
    separator = re.search(r"[,;\t|]", text.lstrip().partition("\n")[0])
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator[0] if separator else ",",
        skipinitialspace=True,
        strict=True,
    )
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(Mistake(source, reader.line_num, f"not valid CSV: {error}.")) from None


class _Columns:
    def __init__(self, line: int, header: list[str], layout: Any, source: str) -> None:
        kind: Any = msgspec.inspect.type_info(layout)
        self._kinds = {field.name: field.type for field in kind.fields}
        self._required = [field.name for field in kind.fields if field.required]
        self._header = header
        self._names = [re.sub(r"[\s-]+", "_", name.lower()) for name in header]
        self._known: dict[tuple[str, str], Any] = {}
        if faults := self._header_faults():
            raise first_of([Mistake(source, line, fault) for fault in faults])

    def record(self, cells: list[str], faults: list[Fault]) -> dict[str, Any]:
        if cells == self._header:
            faults.append(((), "the header is repeated here."))
            return {}
        if cells[0].lower() in TOTALS:
            faults.append(((), "this looks like a row of totals, which would count twice."))
            return {}
        if len(cells) < len(self._names) or any(cells[len(self._names) :]):
            faults.append(((), f"has {len(cells)} cells, but the header has {len(self._names)}."))
            return {}
        record = {}
        for cell in zip(self._names, cells, strict=False):
            if cell in self._known:
                record[cell[0]] = self._known[cell]
            elif cell[1]:
                record[cell[0]] = self._value(*cell, faults)
        faults += [((name,), "is empty.") for name in self._required if name not in record]
        return record

    def _value(self, name: str, text: str, faults: list[Fault]) -> Any:
        if not name:
            faults.append(((), "has a value in a column with no name."))
            return None
        value = coerce(text, self._kinds[name], (name,), faults)
        value = tuple(value) if isinstance(value, list) else value
        if not faults:
            self._known[name, text] = value
        return value

    def _header_faults(self) -> list[str]:
        names = [name for name in self._names if name][: len(self._kinds) + MAX_FAULTS]
        if not any(name in self._kinds for name in names):
            return ["expected a JSON list, or a CSV header such as id,count,cpus, to come first."]
        return [
            *(unknown("column", name, self._kinds) for name in names if name not in self._kinds),
            *(f'the column "{name}" is repeated.' for name in self._kinds if names.count(name) > 1),
            *(f'the column "{name}" is missing.' for name in self._required if name not in names),
        ]
