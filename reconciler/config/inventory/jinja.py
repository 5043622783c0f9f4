"""The Jinja that inventories commonly use, in a sandbox."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

from jinja2 import (
    StrictUndefined,
    TemplateAssertionError,
    TemplateSyntaxError,
    Undefined,
    UndefinedError,
    meta,
    nodes,
)
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from reconciler.model.errors import InputError

MAX_RESULT = 1 << 20

_ONE_EXPRESSION = re.compile(r"\{\{-?((?:(?!\{\{|\}\}).)*?)-?\}\}", re.DOTALL)
_TOO_LARGE = f"the result is longer than {MAX_RESULT:,}"
_IF_TEXT = "If its braces are only text, mark it !unsafe."


class _UnsupportedError(Exception):
    """In our own words. Jinja's and Python's quote the value, which may be a password."""


def render(text: str, variables: Mapping[str, object], may_run: bool, unread: str | None) -> Any:
    """Raises ValueError with the cause. A lone `{{ expression }}` keeps its type, as in Ansible."""
    try:
        evaluate, names = _compile(text)
        context = {name: variables[name] for name in names if name in variables}
        return _finished(evaluate({"lookup": _lookup} | context if may_run else context))
    except InputError:
        raise
    except _UnsupportedError as error:
        raise ValueError(f"{error}.") from None
    except TemplateAssertionError:
        raise ValueError(f"it uses a filter or a test that is not supported. {_IF_TEXT}") from None
    except TemplateSyntaxError:
        raise ValueError(f"it is not valid Jinja. {_IF_TEXT}") from None
    except UndefinedError:
        hint = f" It may be in an encrypted file that was not read: {unread}" if unread else ""
        raise ValueError(f"it uses a variable that is undefined. {_IF_TEXT}{hint}") from None
    except Exception as error:  # an expression can raise anything
        raise ValueError(f"its expression fails with {type(error).__name__}.") from None


@lru_cache(maxsize=1024)
def _compile(text: str) -> tuple[Callable[[dict[str, Any]], Any], set[str]]:
    environment = _environment()
    parsed = environment.parse(text)
    if parsed.find(nodes.Macro) or any(
        loop.recursive or loop.find(nodes.For) for loop in parsed.find_all(nodes.For)
    ):
        raise _UnsupportedError("macros and nested loops are not supported here")
    names = meta.find_undeclared_variables(parsed)
    if lone := _ONE_EXPRESSION.fullmatch(text):
        return environment.compile_expression(lone[1], undefined_to_none=False), names
    return environment.from_string(parsed).render, names


def _finished(value: Any) -> Any:
    if isinstance(value, Undefined):
        str(value)  # raises
    if isinstance(value, Iterator | range | tuple | list):
        value = [_finished(item) for item in value]
    if isinstance(value, str | list) and len(value) > MAX_RESULT:
        raise _UnsupportedError(_TOO_LARGE)
    return value


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**"))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" and (abs(right) > 64 or abs(left) > 1 << 64):
            raise _UnsupportedError("the power is too large")
        for repeated, times in ((left, right), (right, left)):
            if isinstance(repeated, str | list | tuple) and len(repeated) * times > MAX_RESULT:
                raise _UnsupportedError(_TOO_LARGE)
        return super().call_binop(context, operator, left, right)


@cache
def _environment() -> _Sandbox:
    environment = _Sandbox(undefined=StrictUndefined, keep_trailing_newline=True, trim_blocks=True)
    environment.filters |= {
        "bool": lambda value: str(value).lower() in ("true", "yes", "on", "1"),
        "ternary": lambda test, yes, no: yes if test else no,
        "split": lambda text, *how: str(text).split(*how),
        "mandatory": _finished,
        "regex_replace": lambda text, old, new="": re.sub(old, new, str(text)),
        "basename": os.path.basename,
        "dirname": os.path.dirname,
        "expanduser": os.path.expanduser,
    }
    return environment


def _lookup(plugin: str, name: str, default: str = "") -> str:
    if plugin not in ("env", "ansible.builtin.env"):
        raise _UnsupportedError('of the lookups only "env" is supported')
    return os.environ.get(name, default)
