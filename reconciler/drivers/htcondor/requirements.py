"""Which machines a waiting job's Requirements allow, as the collector works that out."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache

from reconciler.drivers.htcondor.slots import NOT_DYNAMIC, NOT_GLIDEIN
from reconciler.drivers.htcondor.tools import Tools

_LONGEST = 8000
_DEEPEST = 12
_TOKEN = re.compile(
    r"""("(?:\\.|[^"\\])*")|(?<![\w.])(?:(my|target)\.)?([a-z_]\w*)\b(?!\s*\()""", re.I | re.A
)
# A partitionable slot advertises what is left of it. The planner counts that by itself.
_WHOLE = {name.lower(): f"TotalSlot{name}" for name in ("Cpus", "Memory", "Disk", "GPUs")} | {
    # The properties of the GPU "GPU-1f" are in the attribute GPUs_GPU_1f.
    "availablegpus": 'eval(strcat("{GPUs_", replaceall(", *", replaceall("-", AssignedGPUs, "_"), '
    '",GPUs_"), "}"))'
}
_KEYWORDS = ("true", "false", "undefined", "error", "is", "isnt")


def constraint(job: Mapping[str, object]) -> str | None:
    """For a job as `condor_q -json` gives it: its Requirements, with its own attributes filled in.

    None if those refer to each other in a circle, or grow too long.
    """
    attributes = {name.lower(): value for name, value in job.items()}

    @cache
    def filled(name: str, depth: int) -> str:
        if depth > _DEEPEST:
            raise OverflowError
        value = attributes[name]
        if not (
            isinstance(value, str) and (source := re.fullmatch(r"/Expr\((.*)\)/", value, re.S))
        ):
            return _literal(value)
        whole = _TOKEN.sub(lambda token: resolve(token, depth + 1), source[1])
        if len(whole) > _LONGEST:
            raise OverflowError
        return f"({whole})"

    def resolve(token: re.Match[str], depth: int) -> str:
        scope, name = (token[2] or "").lower(), (token[3] or "").lower()
        if token[1] or name in _KEYWORDS:
            return token[0]
        if scope != "target" and name in attributes:
            return filled(name, depth)
        return "undefined" if scope == "my" else _WHOLE.get(name, token[3])

    try:
        whole = filled("requirements", 0) if "requirements" in attributes else None
    except OverflowError:
        return None
    return whole if whole and whole.isprintable() and len(whole) <= _LONGEST else None


def _literal(value: object) -> str:
    if isinstance(value, list):
        return f"{{{', '.join(map(_literal, value))}}}"
    if isinstance(value, dict) or (isinstance(value, str) and value.startswith("/Expr(")):
        raise OverflowError
    return "undefined" if value is None else json.dumps(value, ensure_ascii=False)


def machines_for(tools: Tools, jobs: Sequence[str]) -> dict[str, frozenset[str]]:
    """By a job's id. One that can't be checked is left out, and may then run anywhere."""
    constraints = {job: found for job, ad in _ads(tools, jobs).items() if (found := constraint(ad))}
    distinct = list(dict.fromkeys(constraints.values()))
    wholes = (f"{NOT_DYNAMIC} && {NOT_GLIDEIN} && {each}" for each in distinct)
    questions = [tools.command("condor_status", "-constraint", w, "-af", "Machine") for w in wholes]
    answers = zip(distinct, tools.runner.run(questions), strict=True)
    machines = {each: frozenset(said.text.lower().split()) for each, said in answers if said.ok}
    return {job: machines[each] for job, each in constraints.items() if each in machines}


def _ads(tools: Tools, jobs: Sequence[str]) -> dict[str, Mapping[str, object]]:
    numbers: dict[str, list[str]] = {}
    for job in jobs:
        schedd, _, number = job.rpartition("#")
        numbers.setdefault(schedd, []).append(number)
    questions = [
        tools.command("condor_q", "-name", schedd, "-allusers", "-json", *its)
        for schedd, its in numbers.items()
    ]
    ads: dict[str, Mapping[str, object]] = {}
    for schedd, answer in zip(numbers, tools.runner.run(questions), strict=True):
        try:
            listed = json.loads(answer.text, strict=False) if answer.ok else []
        except ValueError:
            # It prints nothing if the jobs have left the queue meanwhile.
            continue
        ads |= {f"{schedd}#{ad.get('ClusterId')}.{ad.get('ProcId')}": ad for ad in listed}
    return ads
