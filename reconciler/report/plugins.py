"""What `reconcile plugins` lists."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from reconciler.report.json_result import json_result
from reconciler.report.tables import aligned
from reconciler.report.words import markdown, printable

Listed = Mapping[str, Any]


def render(catalog: Mapping[str, Sequence[Listed]], format: str) -> str:
    if format == "json":
        return json_result(**catalog)
    section = _markdown if format == "markdown" else _text
    return "\n\n".join("\n".join(section(title, listed)) for title, listed in catalog.items())


def _text(title: str, plugins: Sequence[Listed]) -> Iterator[str]:
    yield title.upper()
    for plugin in plugins:
        yield ""
        yield printable(_heading(plugin))
        yield from aligned(("", name, _about(one)) for name, one in plugin["options"].items())


def _markdown(title: str, plugins: Sequence[Listed]) -> Iterator[str]:
    yield f"### {title.capitalize()}\n"
    for plugin in plugins:
        yield f"- {markdown(_heading(plugin))}"
        for name, option in plugin["options"].items():
            yield f"  - {markdown(name)}: {markdown(_about(option))}"


def _heading(plugin: Listed) -> str:
    origin = ", ".join(filter(None, (plugin.get("interface"), plugin["origin"])))
    said = f"ERROR: {plugin['error']}" if "error" in plugin else plugin["summary"]
    return f"{plugin['name']} ({origin}): {said}".removesuffix(": ")


def _about(option: Listed) -> str:
    kinds = option.get("enum", option.get("type", ()))
    kinds = [kinds] if isinstance(kinds, str) else dict.fromkeys(map(str, kinds))
    facts = [
        " or ".join(kinds),
        *(
            f"{key} {json.dumps(option[key])}"
            for key in ("minimum", "maximum", "default")
            if key in option
        ),
        "required" if option["required"] else "",
    ]
    details = ", ".join(filter(None, facts))
    return f"{option['description']} ({details})".removesuffix("()").strip()
