"""What a host says of one service, and what that means.

The scripts of every platform report in the same words:

run      running, changing (starting or stopping), crashing or stopped
boot     on or off (whether it starts at boot), masked, or else a fault: fixed, missing or broken
held     a key of `_HOLDS`
busy     yes or no
drained  present when this command ran the drain hook
opted_out    yes, or empty
triggers     on (something may start it, though it is stopped), off (it runs, and those that we
             turned off still are), or fixed (it has some that we can't turn off)
file.N   the SHA-256 of the group's Nth file, missing, or unreadable
unhealthy, error, unknown    a cause, in words. A hook's output comes last, after "exit N: ".
"""

import re
from collections.abc import Mapping

from reconciler.drivers.interface import Sighting
from reconciler.remote.commands import WITHHELD, gist

Report = Mapping[str, str]

_HOLDS = {
    "drained": "drained by someone else",
    "masked": "{subject} is {masked}",
    "stopped": "{subject} is set to start at boot, but has failed or was stopped by someone else",
    "crashing": "{subject} keeps restarting",
    "paused": "{subject} is paused",
    "booting": "{subject} has not started since the boot",
}
_FAULTS = {
    "missing": "{subject} is not installed",
    "broken": "{subject} can't be loaded",
    "fixed": "{subject} can't be enabled, so membership would not survive a reboot",
    "triggered": (
        "{subject} has a trigger that would start it after it has left: "
        "remove that with `sc.exe triggerinfo NAME delete`"
    ),
}
_CAUSES = ("unhealthy", "error", "unknown")
_HOOK_OUTPUT = re.compile(r"\A(the \w+ hook\b.*?exit -?\d+): \s*\S.*", re.DOTALL)


def presentable(report: Report, *, confidential: bool) -> Report:
    """The report with each cause as one short line, free of secrets."""
    causes = {key: report[key] for key in _CAUSES if key in report}
    if confidential:
        causes = {key: _HOOK_OUTPUT.sub(rf"\1 {WITHHELD}", text) for key, text in causes.items()}
    return {**report, **{key: gist(text) for key, text in causes.items()}}


def fault(report: Report, subject: str) -> str:
    """What is wrong with the way that the service is installed."""
    kind = "triggered" if report.get("triggers") == "fixed" else report.get("boot", "")
    return _FAULTS.get(kind, "").format(subject=subject)


def sight(report: Report, group: str, subject: str, masked: str, *, recorded: bool) -> Sighting:
    """`masked` is the platform's word for a service that may not be started."""
    run, boot, held = report["run"], report.get("boot"), report.get("held", "")
    member = run != "stopped" or boot == "on" or (boot == "masked" and recorded)
    running = run == "running"
    drained = running and "drained" in report
    unsettled = ""
    if boot == "off" and run in ("running", "crashing"):
        unsettled = f"{subject} is started, but not set to start at boot"
    elif report.get("triggers") == "off":
        unsettled = f"{subject} is started, but what triggers it is still turned off"
    return Sighting(
        groups=(group,) if member else (),
        open=(running and not drained) or report.get("triggers") == "on",
        drained=drained,
        busy={"yes": True, "no": False}.get(report.get("busy", "")) if running else False,
        changing=run == "changing",
        held=_HOLDS.get(held, "").format(subject=subject, masked=masked),
        absent=held in ("crashing", "booting"),
        halted=held in ("drained", "stopped", "paused"),
        opted_out=bool(report.get("opted_out")),
        unsettled=unsettled,
        error=report.get("error", ""),
    )
