"""Setting one value in a YAML file, with every other character left as it is."""

import json
import re
from collections.abc import Sequence
from difflib import unified_diff

import yaml

from reconciler.documents.yaml_errors import yaml_errors

_ALIAS = re.compile(r"(?:[^*#]|#.*\n)*(\*[^\s,\]}]+)")
_ANCHOR = re.compile(r"(?:&\S+\s+)?")
_MERGE = "<<"


def with_value(text: str, source: str, path: Sequence[str], value: str) -> str:
    """Mappings on the way are added. One that is written elsewhere gets a copy of its own here."""
    with yaml_errors(text, source):
        # Unlike libyaml's, the marks of this loader count characters.
        root = next(each for each in yaml.compose_all(text, yaml.BaseLoader) if each.value)
    assert isinstance(root, yaml.MappingNode)
    mapping = root
    while True:
        name, *path = path
        key, node = next((pair for pair in mapping.value if pair[0].value == name), (None, None))
        if key is None or node is None:
            changed = _flow(_changed(_plain(mapping).get(name), path, value))
            if mapping is root and not root.flow_style and path and name not in _plain(root):
                return _new_section(text, root, name, path, value)
            return _add(text, mapping, f"{_flow(name)}: {changed}")
        start, end = _span(text, key, node)
        if path and isinstance(node, yaml.MappingNode):
            if end == node.end_mark.index:
                mapping = node
                continue
            own = _flow(_changed(_plain(node).get(path[0]), path[1:], value))
            value = f"{{{_MERGE}: {text[start:end]}, {_flow(path[0])}: {own}}}"
        else:
            value = _flow(_changed(None, path, value))
        return text[:start] + value + text[end:]


def patch(before: str, after: str, name: str) -> str:
    """As `git apply` and `patch -p1` take it."""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, after))
    # A tab ends a name that has a space in it.
    ending = "\t" if " " in name else ""
    lines = unified_diff(old, new, f"a/{name}{ending}", f"b/{name}{ending}")
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _span(text: str, key: yaml.Node, node: yaml.Node) -> tuple[int, int]:
    """Where a value is written, less its anchor. The node of an alias is that of its anchor."""
    if node.start_mark.index < key.end_mark.index and (
        alias := _ALIAS.match(text, key.end_mark.index)
    ):
        return alias.span(1)
    anchor = _ANCHOR.match(text, node.start_mark.index)
    return anchor.end() if anchor else node.start_mark.index, node.end_mark.index


def _add(text: str, mapping: yaml.MappingNode, entry: str) -> str:
    if mapping.flow_style:
        if not mapping.value:
            return _insert(text, mapping.end_mark.index - 1, entry)
        return _insert(text, _span(text, *mapping.value[-1])[1], f", {entry}")
    first, newline = mapping.value[0][0].start_mark, _newline(text)
    indent = " " * first.column
    for key, node in reversed(mapping.value):
        start, end = _span(text, key, node)
        is_block = isinstance(node, yaml.CollectionNode) and not node.flow_style
        if end != node.end_mark.index or not (is_block or "\n" in text[start:end]):
            line_end = end + len(re.split(r"[\r\n]", text[end:], maxsplit=1)[0])
            return _insert(text, line_end, f"{newline}{indent}{entry}")
    return _insert(text, first.index, f"{entry}{newline}{indent}")


def _new_section(
    text: str, root: yaml.MappingNode, name: str, path: Sequence[str], value: str
) -> str:
    end, newline = root.end_mark.index, _newline(text)
    indent = " " * root.value[0][0].start_mark.column
    inner = _flow(_changed(None, path[1:], value))
    lines = ["", f"{indent}{name}:", f"{indent}  {path[0]}: {inner}", ""]
    return _insert(text, end, newline.join(lines if text[end - 1] == "\n" else ["", *lines]))


def _insert(text: str, at: int, more: str) -> str:
    return text[:at] + more + text[at:]


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _plain(mapping: yaml.Node) -> dict[str, object]:
    """With what it merges in."""
    own: dict[str, object] = {}
    merged: dict[str, object] = {}
    for key, node in mapping.value:
        if key.value == _MERGE:
            for source in node.value if isinstance(node, yaml.SequenceNode) else [node]:
                merged = _plain(source) | merged
        else:
            own[key.value] = _value(node)
    return merged | own


def _value(node: yaml.Node) -> object:
    if isinstance(node, yaml.MappingNode):
        return _plain(node)
    return list(map(_value, node.value)) if isinstance(node, yaml.SequenceNode) else node.value


def _changed(old: object, path: Sequence[str], value: str) -> object:
    if not path:
        return value
    fields = old if isinstance(old, dict) else {}
    return fields | {path[0]: _changed(fields.get(path[0]), path[1:], value)}


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(k)}: {_flow(each)}" for k, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return str(value) if re.fullmatch(r"\w[\w.%-]*", str(value)) else json.dumps(value)
