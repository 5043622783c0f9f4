"""The YAML parser's complaints, with a line and advice."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from itertools import islice

import yaml

from reconciler.model.errors import InputError, Mistake

QUOTE = "If this is text, put it in quotes."
_HINTS = {
    "cannot start any token": f"Indent with spaces, not tabs. {QUOTE}",
    "tab character": "Indent with spaces, not tabs.",
    "mapping values are not allowed": 'Check the indentation, and quote any text with ": " in it.',
    "did not find expected key": "Check the indentation and the quotes.",
    "expected ':'": "Put a colon and a space after each key.",
    "escape": "Put text with a backslash in single quotes.",
    "alphabetic or numeric": QUOTE,
}


@contextmanager
def yaml_errors(text: str, source: str) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_mistake(error, text, source)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InputError(Mistake(source, line, f"not valid YAML: {error.reason}.")) from None


def _syntax_mistake(error: yaml.MarkedYAMLError, text: str, source: str) -> Mistake:
    line = error.problem_mark.line + 1 if error.problem_mark else None
    message = f"not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        message += f" {error.context} that starts on line {error.context_mark.line + 1}"
    hint = next((hint for words, hint in _HINTS.items() if words in str(error.problem)), "")
    # The parser may go on for a line before it stumbles.
    for number, written in islice(enumerate(StringIO(text), 1), max((line or 0) - 2, 0), line or 0):
        if "\N{NO-BREAK SPACE}" in written:
            hint = f"Line {number} has a no-break space, as pasted text often does. Retype it."
        elif written.startswith("```"):
            hint = f"Remove the ``` on line {number}."
    return Mistake(source, line, f"{message}. {hint}".rstrip())
