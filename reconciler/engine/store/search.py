"""Finding the state among a cluster's controllers, whose list in the inventory may change."""

import shlex
from collections.abc import Mapping, Sequence

from reconciler.engine.store import FREEZE, JOURNAL, STATE
from reconciler.model.errors import FailedError, RefusedError
from reconciler.model.frozen import frozen
from reconciler.remote.commands import Command, Result

POINTER = "state-host"
"""On each controller, the name of the one that has the state."""

NO_FAILOVER = ". The state doesn't fail over to another controller: see `state.host`."

_PROBE = rf"""
export LC_ALL=C
count() {{ grep -Eic '^[[:space:]]*(SlurmctldHost|ControlMachine|BackupController)'; }}
if said=$(ls -a -- "$folder/" 2>&1); then cd -- "$folder" || exit
else case $said in *'No such file'*) folder= ;; *) echo "$said" >&2; exit 1 ;; esac
fi
[ -z "$folder" ] || echo "pointer=$(cat {POINTER} 2>/dev/null)"
if [ -n "$folder" ] && [ -n "$(ls -d {STATE} {FREEZE} {JOURNAL}/* 2>/dev/null)" ]; then
  echo "state=$(ls -di .) $(cat {STATE} {FREEZE} 2>/dev/null | cksum)"
else
  listed=$(cat "${{SLURM_CONF:-/etc/slurm/slurm.conf}}" 2>/dev/null | count) ||
    listed=$(scontrol show config 2>/dev/null | count)
  echo "controllers=$listed"
fi
"""


@frozen
class Found:
    """What one controller has in the state's folder."""

    state: str
    """Empty if there is none. Two controllers that share the folder give the same."""
    pointer: str
    controllers: int
    """How many slurm.conf lists. Asked only where there is no state."""


def probe(host: str, folder: str) -> Command:
    return Command(host, f"folder={shlex.quote(folder)}{_PROBE}", label="look for the state")


def read_probes(results: Sequence[Result]) -> dict[str, Found]:
    """By controller, for those that answered."""
    return {result.command.host: _found(result.text) for result in results if result.ok}


def point(host: str, folder: str, home: str, *, overwrite: bool) -> Command:
    """Prints the pointer as it then stands."""
    path = shlex.quote(f"{folder}/{POINTER}")
    script = (
        f"umask 002; set -C; mkdir -p -- {shlex.quote(folder)} || exit\n"
        + (f"rm -f -- {path}\n" if overwrite else "")
        + f"(printf '%s\\n' {shlex.quote(home)} >{path}); cat -- {path}"
    )
    return Command(host, script, writes=True, label="say where the state is")


def choose(results: Sequence[Result], folder: str) -> str:
    """The controller that has the state, or is to have a new one. Raises if that is in doubt."""
    hosts, found = [result.command.host for result in results], read_probes(results)
    silent = {result.command.host: result for result in results if not result.ok}
    holders = [host for host in found if found[host].state]
    if len({found[host].state for host in holders}) > 1:
        raise two_states(holders, folder)
    if not holders:
        if silent:
            raise _unread(next(iter(silent.values())), folder)
        return _for_new_state(found, folder)
    # What a backup has may be a mere copy, so it counts only once the likely owner has answered.
    owner = found[holders[0]].pointer or hosts[0]
    if owner in silent:
        raise _unread(silent[owner], folder)
    return owner if owner in holders else holders[0]


def two_states(hosts: Sequence[str], folder: str) -> RefusedError:
    return RefusedError(
        "state",
        f"{' and '.join(hosts)} each have a state at {folder}. Name the one to use, by adding "
        "`state: {host: NAME}` to the policy.",
    )


def left_behind(owner: str, host: str, folder: str) -> RefusedError:
    return RefusedError(
        "state",
        f"{host} has no state at {folder}: it is on {owner}. Keep it there, with "
        f"`state: {{host: {owner}}}` in the policy. Or stop all runs and move it to {host}.",
    )


def _for_new_state(found: Mapping[str, Found], folder: str) -> str:
    first = next(iter(found))
    owners = sorted({each.pointer for each in found.values()} - {""})
    if dropped := [owner for owner in owners if owner not in found]:
        raise left_behind(dropped[0], first, folder)
    if len(owners) > 1:
        raise two_states(owners, folder)
    if owners:
        return owners[0]
    # Release 0.1 left no pointers, so only slurm.conf tells of a controller that was dropped.
    if (listed := max(each.controllers for each in found.values())) > len(found):
        raise RefusedError(
            "state",
            f"There is no state at {folder} on {' or '.join(found)}, but slurm.conf lists {listed} "
            "controllers, and another may have it. List them all in the inventory. Or, for a new "
            f"fleet, add `state: {{host: {first}}}` to the policy.",
        )
    return first


def _found(text: str) -> Found:
    facts = dict(line.partition("=")[::2] for line in text.splitlines())
    return Found(
        facts.get("state", ""), facts.get("pointer", ""), int(facts.get("controllers") or 0)
    )


def _unread(result: Result, folder: str) -> FailedError:
    place = f"{result.command.host}:{folder}"
    return FailedError(
        f"The state may be at {place}, which can't be read: {result.complaint}{NO_FAILOVER}"
    )
