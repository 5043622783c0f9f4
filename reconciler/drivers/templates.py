"""A policy's Jinja templates: commands, in which each value is quoted, and files."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from traceback import walk_tb
from typing import TYPE_CHECKING

from reconciler.drivers.languages import GAP, POSIX, Language
from reconciler.model.errors import InputError, Mistake
from reconciler.model.specs import Template
from reconciler.remote.commands import redact

if TYPE_CHECKING:
    import jinja2

Rendered = tuple[str, tuple[str, ...]]
"""The text, and what in it must not be shown."""

_SYNTAX = re.compile(r"\{[{%#]")
_QUOTATION = re.compile(r"""(?<!\w)b?(['"])((?:\\.|[^\\])*?)\1""")
_SHORTEST_SECRET = 4
"""Hiding every `1` or `on` would garble a message, and show what was hidden."""


class Confidential(Mapping[str, object]):
    """Variables that may be secret. Whatever a template makes of them is hidden in output."""

    def __init__(self, variables: Mapping[str, object]) -> None:
        self._variables = variables
        self._read: list[object] = []

    def __getitem__(self, name: str) -> object:
        value = self._variables[name]
        self._read.append(value)
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def __repr__(self) -> str:
        return repr(dict(self))


def render_command(
    template: Template, variables: Mapping[str, object], language: Language = POSIX
) -> Rendered:
    """Each value becomes one word of the script, and each item of a list a word of its own."""
    text, secrets = _render(template, variables, language)
    pieces = text.split(GAP)
    if len(pieces) > 1 and language.exposes_a_value(GAP.join(pieces[::2])):
        raise _mistake(
            template,
            f"a value stands {language.unsafe_places}, where it would not stay text. Each value is "
            'quoted for you: write it as a word of its own, such as {{ node.name ~ ".log" }}',
        )
    return "".join(pieces), secrets


def render_file(
    template: Template, variables: Mapping[str, object], language: Language = POSIX
) -> Rendered:
    """Lines end as the host's do, so that checkouts with other line ends restart no worker."""
    text, secrets = _render(template, variables, None)
    return re.sub(r"\r?\n", language.newline, text), secrets


class _Output:
    """Turns one rendering's values into text, and keeps those that may be secret."""

    def __init__(self, variables: Mapping[str, object], language: Language | None) -> None:
        self._quote = language.quote if language else None
        self._written: list[str] = []
        self._public = set(_leaves(variables))
        self._confidential = list(_confidential(variables))
        for each in self._confidential:
            each._read.clear()

    def write(self, value: object) -> str:
        if self._quote and isinstance(value, list | tuple):
            return " ".join(map(self.write, value))
        text = str(value)
        self._written.append(text)
        if self._quote is None:
            return text
        if value is None or GAP in text:
            raise ValueError("a value in a command is null or holds a NUL character")
        word = self._quote(text)
        self._written.append(text if text in self._public else word)
        # The gaps mark the value until the text around it has been checked.
        return word if word == text else f"{GAP}{word}{GAP}"

    def secrets(self) -> tuple[str, ...]:
        read = [value for each in self._confidential for value in each._read]
        texts = {*_leaves(read), *self._written} - self._public if read else set()
        # A shell drops the newline that ends a value, and a program may quote just one line.
        texts |= {line.strip() for text in texts for line in text.splitlines()} - self._public
        return tuple(sorted(text for text in texts if len(text) >= _SHORTEST_SECRET))


def _render(
    template: Template, variables: Mapping[str, object], language: Language | None
) -> Rendered:
    if not _SYNTAX.search(template.text):
        return template.text, ()
    compiled, output = _compile(template), _Output(variables, language)
    try:
        return compiled.render(variables, _output=output), output.secrets()
    except Exception as error:  # An expression can raise anything.
        frames = walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == "<template>"]
        cause = re.sub(r"'[\w. ]+ object' has no attribute (.*)", r"\1 is undefined", str(error))
        # An InputError is the inventory's, which takes a password with {{ in it for a template.
        if (secrets := output.secrets()) or isinstance(error, InputError):
            cause = redact(_without_quotations(cause, template), secrets)
        raise _mistake(template, cause or type(error).__name__, *lines[-1:]) from None


def _without_quotations(cause: str, template: Template) -> str:
    """What an error quotes may be a piece of a secret, unless it is a word of the template."""
    words = set(re.findall(r"\w+", template.text))
    return _QUOTATION.sub(lambda found: found[0] if found[2] in words else "***", cause)


@cache
def _compile(template: Template) -> "jinja2.Template":
    from jinja2 import TemplateSyntaxError

    try:
        return _environment().from_string(template.text)
    except TemplateSyntaxError as error:
        raise _mistake(template, str(error.message), error.lineno) from None
    except (RecursionError, SyntaxError, ValueError):
        raise _mistake(template, "the template is too deeply nested or too large") from None


@cache
def _environment() -> "jinja2.Environment":
    from jinja2 import StrictUndefined, pass_context
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    # trim_blocks is Ansible's setting, so that its templates give the same files here.
    return ImmutableSandboxedEnvironment(
        undefined=StrictUndefined,
        finalize=pass_context(lambda context, value: context["_output"].write(value)),
        keep_trailing_newline=True,
        trim_blocks=True,
    )


def _mistake(template: Template, cause: str, line: int = 1) -> InputError:
    return InputError(Mistake(template.source, template.line + line - 1, cause))


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif isinstance(value, str | int | float):
        yield str(value)


def _confidential(variables: Mapping[str, object]) -> Iterator[Confidential]:
    for value in variables.values():
        if isinstance(value, Confidential):
            yield value
        elif isinstance(value, dict):
            yield from _confidential(value)
