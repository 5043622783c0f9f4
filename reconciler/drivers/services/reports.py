"""What a host says of one service, and what that means.

The scripts of every platform report in the same words:

run      running, changing (starting or stopping), crashing or stopped
boot     on or off (whether it starts at boot), masked, or else a fault: fixed, missing or broken
held     a key of `_HOLDS`
busy     yes or no
drained  present when this command ran the drain hook
file.N   the SHA-256 of the group's Nth file, missing, or unreadable
unhealthy, error, unknown    a cause, in words
"""

from collections.abc import Iterable, Mapping

from reconciler.drivers.interface import Sighting
from reconciler.remote.commands import gist, redact

Report = Mapping[str, str]

_HOLDS = {
    "opted_out": "opted out",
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
}
_CAUSES = ("unhealthy", "error", "unknown")


def presentable(report: Report, secrets: Iterable[str]) -> Report:
    """The report with each cause as one short line, free of secrets."""
    if not (causes := [key for key in _CAUSES if key in report]):
        return report
    hidden = list(secrets)
    return {**report, **{key: gist(redact(report[key], hidden)) for key in causes}}


def fault(report: Report, subject: str) -> str:
    """What is wrong with the way that the service is installed."""
    return _FAULTS.get(report.get("boot", ""), "").format(subject=subject)


def sight(report: Report, group: str, subject: str, masked: str, *, recorded: bool) -> Sighting:
    """`masked` is the platform's word for a service that may not be started."""
    run, boot, held = report["run"], report.get("boot"), report.get("held", "")
    member = run != "stopped" or boot == "on" or (boot == "masked" and recorded)
    running = run == "running"
    drained = running and "drained" in report
    loose = boot == "off" and run in ("running", "crashing")
    return Sighting(
        groups=(group,) if member else (),
        open=running and not drained,
        drained=drained,
        busy={"yes": True, "no": False}.get(report.get("busy", "")) if running else False,
        changing=run == "changing",
        held=_HOLDS.get(held, "").format(subject=subject, masked=masked),
        absent=held in ("crashing", "booting"),
        halted=held in ("drained", "stopped", "paused"),
        unsettled=f"{subject} is started, but not set to start at boot" if loose else "",
        error=report.get("error", ""),
    )
