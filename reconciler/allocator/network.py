"""Reading a network of virtual machines: a Chaco or METIS graph, with optional `#- ` lines."""

import re

from reconciler.model.errors import InputError, Mistake
from reconciler.model.frozen import frozen

MAX_MACHINES = 250_000
MAX_LINES = 1_000_000
MAX_AMOUNT = 2**31 - 1
MAX_NAME_BYTES = 255

_REMARK = re.compile(r"/\*.*?(?:\*/|$)")
_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_LEADING_NUMBERS = re.compile(rf"(?:\s*{_NUMBER}(?![^\s%#]))*")
_MACHINE_LINE = re.compile(r"#-\s")

Links = list[dict[int, float]]
"""For each machine, the weight of its edge to each neighbour."""


@frozen
class Machine:
    name: str
    cpu: float
    memory: int


@frozen
class Network:
    machines: list[Machine]
    links: Links


@frozen
class _Row:
    line: int
    numbers: list[float]


@frozen
class _Header:
    line: int
    vertices: int
    edges: int
    numbered: bool
    weights: int
    edge_weights: bool


class _LineError(Exception):
    def __init__(self, line: int, message: str) -> None:
        self.line, self.message = line, message


def parse_network(text: str, source: str) -> Network:
    try:
        described, rows = _scan(text)
        header, rows = _split_header(rows)
        vertices = _vertex_rows(header, rows, bool(described))
        links = [_links(vertex, row, header) for vertex, row in enumerate(vertices)]
        _check_edges(links, vertices, header)
        machines = _described(described, header) if described else _plain(vertices, header)
    except _LineError as error:
        raise InputError(Mistake(source, error.line, error.message)) from None
    return Network(machines, links)


def _scan(text: str) -> tuple[list[tuple[int, list[str]]], list[_Row]]:
    """The `#- ` lines, and the others that aren't comments. A blank one may be a lone vertex."""
    described, rows = [], []
    for line, written in enumerate(text.splitlines(), 1):
        content = (_REMARK.sub(" ", written) if "/*" in written else written).strip()
        if _MACHINE_LINE.match(content):
            described.append((line, content.split()[1:]))
        elif not written.strip() or content[:1] not in ("", "%", "#"):
            rows.append(_Row(line, _numbers(content, line)))
        if len(rows) + len(described) > MAX_LINES:
            raise _LineError(line, f"a network may have {MAX_LINES:,} lines at most.")
    return described, rows


def _numbers(content: str, line: int) -> list[float]:
    """As in Chaco, a word that isn't a number ends the line."""
    leading = _LEADING_NUMBERS.match(content)
    words = leading[0] if leading else ""
    # But `2,5` or `1O2` is a typo, not a remark, and so is a line of words alone.
    rest = content[len(words) :].lstrip()
    if rest[:1].isdigit() or (rest and not words):
        word = ascii(rest.split()[0][:40])
        raise _LineError(line, f"{word} is not a number. Use spaces between, and % for comments.")
    numbers = list(map(float, words.split()))
    if numbers and not 0 <= min(numbers) <= max(numbers) <= MAX_AMOUNT:
        raise _LineError(line, f"numbers must be from 0 to {MAX_AMOUNT:,}.")
    return numbers


def _split_header(rows: list[_Row]) -> tuple[_Header, list[_Row]]:
    start = next((index for index, row in enumerate(rows) if row.numbers), None)
    if start is None:
        raise _LineError(1, 'there is no header line of "VERTICES EDGES [FLAG]".')
    line, numbers = rows[start].line, rows[start].numbers
    if not 2 <= len(numbers) <= 4 or not all(number.is_integer() for number in numbers):
        raise _LineError(line, 'expected a header of whole numbers, "VERTICES EDGES [FLAG]".')
    vertices, edges, flag, weights = map(int, [*numbers, 0, 0][:4])
    if flag not in (0, 1, 10, 11, 100, 101, 110, 111):
        raise _LineError(line, f"the flag is up to three digits, each 0 or 1, not {flag}.")
    if vertices > MAX_MACHINES:
        raise _LineError(line, f"a network may have {MAX_MACHINES:,} machines at most.")
    weights = max(weights, 1) if flag // 10 % 10 else 0
    return _Header(line, vertices, edges, flag >= 100, weights, flag % 10 == 1), rows[start + 1 :]


def _vertex_rows(header: _Header, rows: list[_Row], described: bool) -> list[_Row]:
    """One for each vertex, without its leading number."""
    filled = [row for row in rows if row.numbers]
    if header.numbered:
        rows = _unnumbered(filled, header, described)
    elif header.weights or len(filled) >= header.vertices:
        rows = filled
    else:
        last = filled[-1].line if filled else 0
        rows = [row for i, row in enumerate(rows) if i < header.vertices or row.line <= last]
    if len(rows) != header.vertices:
        line = rows[header.vertices].line if len(rows) > header.vertices else header.line
        found = f"{header.vertices:,} vertices, but the lines after it give {len(rows):,}"
        raise _LineError(line, f"the header says {found}.")
    return rows


def _unnumbered(rows: list[_Row], header: _Header, described: bool) -> list[_Row]:
    """Chaco leads with the vertex's number, which may repeat to go on. METIS leads with a size."""
    if not described and len(rows) == header.vertices:
        return [_Row(row.line, row.numbers[1:]) for row in rows]
    merged: list[_Row] = []
    for row in rows:
        number, *rest = row.numbers
        if merged and number == len(merged):
            merged[-1].numbers.extend(rest)
        elif number == len(merged) + 1:
            merged.append(_Row(row.line, rest))
        else:
            raise _LineError(row.line, f"expected vertex {len(merged) + 1}, not {number:.10g}.")
    return merged


def _links(vertex: int, row: _Row, header: _Header) -> dict[int, float]:
    if len(row.numbers) < header.weights:
        raise _LineError(row.line, f"vertex {vertex + 1} lacks the weight that the flag promises.")
    numbers = row.numbers[header.weights :]
    if header.edge_weights and len(numbers) % 2:
        raise _LineError(row.line, f"the edge to {numbers[-1]:.10g} has no weight.")
    step = 2 if header.edge_weights else 1
    links: dict[int, float] = {}
    for index in range(0, len(numbers), step):
        number = numbers[index]
        if not (1 <= number <= header.vertices and number.is_integer()):
            raise _no_vertex(number, row.line, header)
        if (other := int(number) - 1) == vertex or other in links:
            fault = "itself" if other == vertex else f"{other + 1} twice"
            raise _LineError(row.line, f"vertex {vertex + 1} lists {fault}.")
        links[other] = numbers[index + 1] if header.edge_weights else 1.0
    return links


def _no_vertex(number: float, line: int, header: _Header) -> _LineError:
    return _LineError(line, f"{number:.10g} is not a vertex from 1 to {header.vertices}.")


def _check_edges(links: Links, rows: list[_Row], header: _Header) -> None:
    for vertex, neighbours in enumerate(links):
        for other, weight in neighbours.items():
            if (back := links[other].get(vertex)) != weight:
                fault = "doesn't list it" if back is None else f"gives it the weight {back:.10g}"
                edge = f"vertex {vertex + 1} has an edge to {other + 1}"
                raise _LineError(rows[vertex].line, f"{edge}, but line {rows[other].line} {fault}.")
    ends = sum(map(len, links))
    # V-NetLab counts each edge from both of its ends.
    if header.edges not in (ends, ends // 2):
        found = f"{header.edges:,} edges, but there are {ends // 2:,}"
        raise _LineError(header.line, f"the header says {found}.")


def _plain(rows: list[_Row], header: _Header) -> list[Machine]:
    return [
        Machine(str(number), row.numbers[0] if header.weights else 1.0, 0)
        for number, row in enumerate(rows, 1)
    ]


def _described(lines: list[tuple[int, list[str]]], header: _Header) -> list[Machine]:
    machines: dict[float, Machine] = {}
    names: set[str] = set()
    for line, words in lines:
        number, machine = _machine(words, line)
        if not (1 <= number <= header.vertices and number.is_integer()):
            raise _no_vertex(number, line, header)
        if number in machines or machine.name in names:
            raise _LineError(line, "an earlier #- line has the same number or the same name.")
        machines[number] = machine
        names.add(machine.name)
    for number in range(1, header.vertices + 1):
        if number not in machines:
            raise _LineError(header.line, f'vertex {number} has no "#- " line, as others have.')
    return [machine for _, machine in sorted(machines.items())]


def _machine(words: list[str], line: int) -> tuple[float, Machine]:
    numbers = _numbers(" ".join(words[:1] + words[2:]), line)
    if len(numbers) != 4 or not numbers[1].is_integer():
        shape = '"#- NUMBER NAME MEMORY TOTAL_CPU CPU_PER_SECOND", with whole memory'
        raise _LineError(line, f"expected {shape}.")
    name = words[1]
    if not name.isprintable() or len(name.encode()) > MAX_NAME_BYTES:
        raise _LineError(line, f"a name must be printable, and {MAX_NAME_BYTES} bytes at most.")
    return numbers[0], Machine(name, numbers[3], int(numbers[1]))
