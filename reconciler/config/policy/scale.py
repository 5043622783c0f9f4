"""A group's `scale`."""

from dataclasses import replace

from reconciler.model.scale import Prometheus, Scale
from reconciler.model.specs import DemandCommand
from reconciler.schema import shapes as a
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope
from reconciler.schema.templates import FOR_A_GROUP, command
from reconciler.schema.values import parse_long_timeout, parse_timeout, parse_with_unit

SCALE = a.keys(
    "Size the group by a number, from Prometheus or from a command on a host.",
    {
        # Not a pattern, whose mistake would quote a password.
        "prometheus": a.text("The server's URL."),
        "query": a.text("PromQL that gives exactly one series."),
        "credentials_env": a.variable("The variable that holds a bearer token, or user:password."),
        "max_age": a.duration("Samples that are older than this are stale."),
        "host": a.text("Where the command runs."),
        "command": a.text("Prints one number."),
        "timeout": a.duration("How long a reading may take."),
        "per_node": a.number("How much of the value one node handles.")
        # A key that is mostly a count refuses 1.000, which may be a thousand.
        | {"type": ["integer", "number"], "exclusiveMinimum": 0},
        "cooldown": a.duration("How long the value must stay low before the group shrinks."),
    },
)
SLA_S = 3600
"""Of a group with a `scale`: ahead of work that can wait for hours, and behind what can't."""

_OF_PROMETHEUS = {"prometheus", "query", "credentials_env", "max_age"}
_OF_A_COMMAND = {"host", "command"}


def read_scale(entry: Entry, scope: Scope) -> Scale | None:
    if not entry.usable or entry.has_faulty_field:
        return None
    given = entry.fields.keys() & (_OF_PROMETHEUS | _OF_A_COMMAND)
    source: Prometheus | DemandCommand | None = None
    if given == _OF_A_COMMAND:
        host, template = scope.first_host(entry["host"]), command(entry["command"], FOR_A_GROUP)
        source = DemandCommand(host, template, timeout_s=10) if host and template else None
    elif {"prometheus", "query"} <= given <= _OF_PROMETHEUS:
        source = _prometheus(entry)
    else:
        entry.fail('give "prometheus" and "query", or else "host" and "command".')
    if source is None:
        return None
    timeout_s = entry["timeout"].read(parse_timeout, source.timeout_s)
    scale = Scale(replace(source, timeout_s=timeout_s), entry["per_node"].read(float, 1.0))
    return replace(scale, cooldown_s=entry["cooldown"].read(parse_with_unit, scale.cooldown_s))


def _prometheus(entry: Entry) -> Prometheus:
    url, login = entry["prometheus"].read(_parse_url, ("", ""))
    variable = entry["credentials_env"]
    if login and variable.given:
        variable.fail("the URL has a user already.")
    source = Prometheus(url, entry["query"].get(), credentials_env=variable.get(), login=login)
    return replace(source, max_age_s=entry["max_age"].read(parse_long_timeout, source.max_age_s))


def _parse_url(text: str) -> tuple[str, str]:
    """The URL and its login, apart. No message quotes it, since it may hold a password."""
    from urllib.parse import unquote, urlsplit

    advice = "must be the server's URL, such as http://prom:9090, with no ? or # part."
    try:
        url = urlsplit(text)
        is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        raise ValueError(advice) from None
    is_plain = text.isascii() and text.isprintable() and not {*" ?#"} & {*text}
    if not (is_valid and is_plain) or "@" in url.path:
        raise ValueError(advice)
    login = f"{unquote(url.username)}:{unquote(url.password or '')}" if url.username else ""
    path = url.path.rstrip("/").removesuffix("/api/v1/query")
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{path}", login
