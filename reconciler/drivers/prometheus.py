"""One number from Prometheus, or from a server that has its API."""

import os
import re
from base64 import b64encode
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import msgspec

from reconciler.model.errors import FailedError
from reconciler.model.scale import Prometheus
from reconciler.remote.commands import gist, redact

_MOST_BYTES = 8 << 20
_STRING = r""" "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' | `[^`]*` """
_MATCHERS = rf"""\{{ (?: {_STRING} | [^}}"'`] )* \}}"""
# Everything that could be mistaken for a selector is matched first, and skipped.
_TOKEN = re.compile(
    rf"""{_STRING} | \#.* | \[ [^]]* \] | [0-9.][\w.]*
    | (?i: by|without|on|ignoring|group_left|group_right ) \s* \( [^)]* \)
    | (?i: and|or|unless|atan2|bool|offset|group_left|group_right|inf|nan ) (?![\w:])
    | [\w:]+ (?= \s* (?: \( | (?i: by|without ) \s* \( ) )
    | (?P<selector> [A-Za-z_:][\w:]* \s* (?: {_MATCHERS} )? | {_MATCHERS} )""",
    re.VERBOSE,
)
_ALLOWS_ABSENCE = re.compile(r"\b(vector|absent|absent_over_time)\s*\(")


class _BadQueryError(FailedError):
    pass


def ask(source: Prometheus) -> str:
    """The query's one value, as the server wrote it."""
    values = _instant(source, source.query)
    if not values:
        raise FailedError("the query matches no series.")
    if len(values) > 1:
        raise FailedError(
            f"the query gives {len(values):,} series. Make them one, as with sum() or max()."
        )
    _check_age(source)
    return values[0]


def selectors(query: str) -> list[str]:
    """The series that a query reads, such as `jobs{queue="ci"}`."""
    found = (token["selector"] for token in _TOKEN.finditer(query))
    return list(dict.fromkeys(each.strip() for each in found if each))


def _check_age(source: Prometheus) -> None:
    """An answer bears the time of the question, even when its samples stopped minutes ago."""
    ages: dict[str, list[str]] = {}
    for selector in selectors(source.query):
        try:
            ages[selector] = _instant(source, f"time() - max(timestamp({selector}))")
        except _BadQueryError:
            # timestamp() refuses a selector whose series differ only in their names.
            continue
        if (age := max(map(float, ages[selector]), default=0)) > source.max_age_s:
            raise FailedError(
                f"the newest sample of {selector} is {age:,.0f} s old, "
                f"and max_age is {source.max_age_s:g} s."
            )
    if ages and not any(ages.values()) and not _ALLOWS_ABSENCE.search(source.query):
        raise FailedError(f"the value is stale: {', '.join(ages)} has no current sample.")


def _instant(source: Prometheus, query: str) -> list[str]:
    try:
        answer: Any = msgspec.json.decode(_get(source, query))
        kind, result = answer["data"]["resultType"], answer["data"]["result"]
        if kind not in ("scalar", "vector"):
            raise FailedError("the query must give one number, and not a range or a string.")
        if warnings := answer.get("warnings"):
            # Thanos and remote storage answer so when a part of the data could not be read.
            raise FailedError(f"the answer may be partial: {_quoted(source, str(warnings[0]))}")
        samples = [result] if kind == "scalar" else [series["value"] for series in result]
        return [str(float(value)) for _, value in samples]
    except (LookupError, TypeError, ValueError) as error:
        raise FailedError("the answer is not a number from Prometheus' query API.") from error


def _get(source: Prometheus, query: str) -> bytes:
    request = Request(f"{source.url}/api/v1/query?{urlencode({'query': query})}")
    if credentials := _credentials(source):
        # So that a redirect can't take them to another host.
        request.add_unredirected_header("Authorization", _authorization(credentials))
    try:
        with urlopen(request, timeout=source.timeout_s) as response:
            body: bytes = response.read(_MOST_BYTES)
    except HTTPError as error:
        with error:
            raise _refusal(source, error) from error
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        said = getattr(cause, "strerror", None) or str(cause)
        raise FailedError(f"no answer ({_quoted(source, said)}).") from error
    if len(body) == _MOST_BYTES:
        raise FailedError("the query gives too many series. Make them one, as with sum().")
    return body


def _refusal(source: Prometheus, error: HTTPError) -> FailedError:
    if error.code in (401, 403):
        return FailedError(f"HTTP {error.code}. Check the credentials, and credentials_env.")
    try:
        said = f": {_quoted(source, msgspec.json.decode(error.read(_MOST_BYTES))['error'])}"
    except (OSError, HTTPException, AttributeError, LookupError, TypeError, ValueError):
        said = "."
    return (_BadQueryError if error.code in (400, 422) else FailedError)(f"HTTP {error.code}{said}")


def _credentials(source: Prometheus) -> str:
    if not source.credentials_env:
        return source.login
    value = os.environ.get(source.credentials_env, "").strip()
    if not (value and value.isprintable()):
        raise FailedError("the variable that credentials_env names is not set, or is not one line.")
    return value


def _authorization(credentials: str) -> str:
    """No bearer token has a colon."""
    if ":" in credentials:
        return f"Basic {b64encode(credentials.encode()).decode()}"
    return f"Bearer {credentials}"


def _quoted(source: Prometheus, said: str) -> str:
    secret = _credentials(source)
    encoded = _authorization(secret).partition(" ")[2]
    return gist(redact(said, (secret, secret.partition(":")[2], encoded)))
