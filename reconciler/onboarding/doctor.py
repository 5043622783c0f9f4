"""The checks of `reconcile doctor`: those that every site needs, then each driver's own."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from reconciler.drivers.demand import demand_probes, observe_demand
from reconciler.drivers.interface import Driver
from reconciler.drivers.scale import read_values, scale_probes
from reconciler.model.finding import Finding
from reconciler.model.policy import Group, Policy
from reconciler.model.snapshot import Problem
from reconciler.model.specs import DemandCommand
from reconciler.remote.commands import Command, Runner

_LEVELS = ("error", "warning", "ok")

_STATE_FOLDER = """
for tool in flock timeout; do
  command -v "$tool" >/dev/null || { echo "$tool is missing" >&2; exit 1; }
done
while [ ! -e "$folder" ]; do folder=$(dirname -- "$folder"); done
for path in "$folder" "$folder/lock" "$folder/journal"; do
  [ ! -e "$path" ] || [ -w "$path" ] || { echo "$(id -un) can't write $path" >&2; exit 1; }
done
[ -d "$folder" ] || { echo "$folder is not a folder" >&2; exit 1; }
"""


def check_reach(
    runner: Runner,
    policy: Policy,
    drivers: Mapping[Driver, Sequence[str]],
    state_host: str | None,
    off: Collection[str] = (),
) -> tuple[list[Finding], set[str]]:
    """Log in to every host that a run would, but those that are `off`. Also gives the unreached."""
    groups = policy.groups.values()
    hosts = dict.fromkeys(filter(None, [state_host]), False)
    hosts |= {name: False for _, nodes in policy.site_steps() for name in sorted(nodes)}
    hosts |= {g.demand.host: False for g in groups if isinstance(g.demand, DemandCommand)}
    for driver, nodes in drivers.items():
        for group in driver.groups.values():
            hosts |= dict.fromkeys(_hosts(group, nodes), not group.driver.has_posix_shell)
    results = runner.run(
        [Command(host, "exit 0", raw=raw) for host, raw in hosts.items() if host not in off]
    )
    findings = [Finding("ok", "power", "switched off by reconcile", nodes=(name,)) for name in off]
    for result in results:
        host = (result.command.host,)
        if result.ok:
            findings.append(Finding("ok", "reach", "commands run", nodes=host))
        elif result.fault == "asleep":
            remedy = "Run this again while it is on."
            findings.append(Finding("warning", "reach", result.cause, remedy, host))
        elif result.fault == "untrusted":
            message, _, remedy = result.cause.partition(". ")
            remedy = remedy or "Mend known_hosts."
            findings.append(Finding("error", "host keys", message, remedy, host))
        else:
            remedy = "`ssh HOST true` must work with no prompt, and `sudo -n` under ansible_become."
            findings.append(Finding("error", "reach", result.complaint, remedy, host))
    return findings, {result.command.host for result in results if not result.ok}.union(off)


def check_drivers(
    drivers: Mapping[Driver, Sequence[str]], cut_off: Collection[str]
) -> Iterator[Finding]:
    """Hosts that are `cut_off` have been reported, so no driver is asked about them."""
    for driver, nodes in drivers.items():
        hosts = {host for group in driver.groups.values() for host in _hosts(group, nodes)}
        if not hosts or hosts.difference(cut_off):
            lost = hosts.intersection(cut_off)
            found = driver.diagnose([name for name in nodes if name not in lost])
            # With one system there is no other to lend a node to.
            yield from (one for one in found if one.check != "lending" or len(drivers) > 1)


def check_demand(runner: Runner, policy: Policy, cut_off: Collection[str]) -> Iterator[Finding]:
    for group in policy.groups.values():
        probes = demand_probes(group)
        if not group.demand or any(probe.host in cut_off for probe in probes):
            continue
        seen = observe_demand(group, policy.groups, runner.run(probes))
        for problem in seen.problems:
            remedy = f"groups.{group.name}.demand must give a list of jobs, as JSON or CSV."
            yield Finding("error", "demand", problem.message, remedy)
        if not seen.problems:
            yield Finding("ok", "demand", f"the demand of {group.name} can be read")


def check_scales(runner: Runner, policy: Policy) -> Iterator[Finding]:
    probes = list(scale_probes(policy.scales).values())
    answers = dict(zip(probes, runner.run(probes), strict=True))
    for group, value in read_values(policy.scales, answers).items():
        if isinstance(value, Problem):
            remedy = f"groups.{group}.scale must give one current number, of zero or more."
            yield Finding("error", "scale", value.message, remedy)
        else:
            yield Finding("ok", "scale", f"the scale of {group} reads {value:,.10g}")


def check_state_folder(runner: Runner, host: str, folder: str) -> Finding:
    script = f"folder={shlex.quote(folder)}{_STATE_FOLDER}"
    (result,) = runner.run([Command(host, script, label="check the state folder")])
    if result.ok:
        return Finding("ok", "state", f"{folder} can be written", nodes=(host,))
    remedy = (
        f"Install util-linux and coreutils, and make {folder} writable by every account that "
        "applies. Or set state.path."
    )
    return Finding("error", "state", f"{folder} can't be used: {result.complaint}", remedy, (host,))


def summarized(findings: Iterable[Finding]) -> list[Finding]:
    """The worst first, and as one where they differ only in their hosts."""
    nodes: dict[Finding, list[str]] = {}
    for finding in findings:
        nodes.setdefault(replace(finding, nodes=()), []).extend(finding.nodes)
    merged = (replace(one, nodes=tuple(sorted(set(names)))) for one, names in nodes.items())
    return sorted(merged, key=lambda finding: _LEVELS.index(finding.level))


def _hosts(group: Group, nodes: Sequence[str]) -> Sequence[str]:
    """Where a group's commands run. A plugin checks its own."""
    return nodes if group.driver.runs_on_nodes else group.driver.logins
