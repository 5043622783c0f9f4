"""The number that a group's `scale` follows."""

import re
from collections.abc import Mapping
from math import isfinite

from reconciler.drivers.demand import command_probe
from reconciler.model.errors import FailedError
from reconciler.model.scale import Prometheus, Scale
from reconciler.model.snapshot import Problem
from reconciler.remote.commands import Command, Result, gist
from reconciler.remote.parallel import for_each

_NUMBER = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf)", re.IGNORECASE)
_AT_ONCE = 16


def scale_probes(scales: Mapping[str, Scale]) -> dict[str, Command]:
    """By group, for those that have a command."""
    return {
        group: command_probe(scale.source, group, f"read the scale of {group}")
        for group, scale in scales.items()
        if not isinstance(scale.source, Prometheus)
    }


def read_values(
    scales: Mapping[str, Scale], answers: Mapping[Command, Result]
) -> dict[str, float | Problem]:
    """`answers` has those to `scale_probes`."""
    probes, values = scale_probes(scales), dict[str, float | Problem]()

    def read(group: str) -> None:
        source = scales[group].source
        try:
            if isinstance(source, Prometheus):
                from reconciler.drivers.prometheus import ask

                values[group] = _checked(ask(source))
            else:
                values[group] = _printed(answers[probes[group]])
        except FailedError as error:
            where = source.url if isinstance(source, Prometheus) else source.host
            message = f"The scale of {group} can't be read: {where}: {error}"
            values[group] = Problem(message, unread_demand=(group,))

    for_each(scales, read, _AT_ONCE)
    return {group: values[group] for group in scales}


def _printed(answer: Result) -> float:
    if not answer.ok:
        raise FailedError(answer.complaint)
    if not _NUMBER.fullmatch(said := answer.text.strip()):
        what = f'"{gist(said[:80])}"' if said else "nothing"
        raise FailedError(f"the command must print one number, and printed {what}.")
    if answer.stderr.strip() and not float(said):
        # A pipeline whose first program fails still exits 0, and `wc -l` then prints 0.
        raise FailedError(
            f"it printed 0, and wrote to stderr ({answer.complaint}). "
            "If that is no error, add 2>/dev/null."
        )
    return _checked(said)


def _checked(text: str) -> float:
    value = float(text)
    if not isfinite(value) or value < 0:
        shown = f"{value:g}".replace("nan", "NaN")
        raise FailedError(f"the value is {shown}, which is no amount of work.")
    return abs(value)
