"""The room that QOS, association and licence limits leave for jobs that have yet to start.

Slurm names a limit as a job's reason only once the job is over it, and for most limits only once
it has found nodes for the job. Until then ten jobs look like demand where one may run.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from reconciler.drivers.slurm.cluster import Cluster
from reconciler.model.frozen import frozen

_SETTING = re.compile(r"\b((?:Grp|Max)(Jobs|Wall|TRES|TRESMins|TRESRunMins)(?:P[AJNU])?)=(\S+)")
_VALUE = re.compile(r"(?:([^,=]+)=)?(\d+)(?:\(([\d.]+)\))?(?:,|$)")
_ASSOCIATION = re.compile(
    r"ClusterName=\S+ Account=(.*?) UserName=(?:\S*\((\d+)\))? Partition=(\S*) .*?"
    r" ParentAccount=([^ (]*)"
)
_HOLDER = re.compile(r"(\S+?)=\{([^}]*)\}")
_LICENSE = re.compile(r"LicenseName=(\S+) Total=(\d+) Used=\d+ Free=(\d+)")


@frozen
class Claim:
    """What one job, or one task of an array, would count for once it ran."""

    uid: str
    account: str
    partition: str
    qos: str
    nodes: int
    minutes: float
    tres: Mapping[str, float]
    """In all its nodes together. A licence is `license/NAME`."""


@dataclass(slots=True)
class _Limit:
    key: str
    """Such as `MaxTRESPU`."""
    measure: str
    """The key less its `Grp` or `Max` and its `PU`."""
    tres: str
    room: float
    name: str


class Limits:
    """`text` is what `scontrol` shows of licences, associations and QOS."""

    def __init__(self, cluster: Cluster, text: str) -> None:
        self._partitions = cluster.partitions
        enforced = cluster.config.get("AccountingStorageEnforce", "").split(",")
        self._safe = "safe" in enforced
        self._licenses: list[_Limit] = []
        self._qos: dict[tuple[str, str, str], list[_Limit]] = {}
        self._associations: dict[tuple[str, str, str], list[_Limit]] = {}
        self._parents: dict[str, str] = {}
        self.preemptible: set[str] = set()
        """The QOS that have a `PreemptMode` of their own."""
        for line in text.split("\n"):
            if found := _LICENSE.match(line):
                name = f"the {found[2]} licences of {found[1]}"
                self._licenses.append(
                    _Limit("", "TRES", f"license/{found[1]}", int(found[3]), name)
                )
            elif line.startswith("QOS="):
                self._read_qos(line)
            elif found := _ASSOCIATION.match(line):
                self._read_association(found, line)
        if "limits" not in enforced:
            self._qos, self._associations = {}, {}
        self.any = any((self._licenses, *self._qos.values(), *self._associations.values()))
        self._binding = cache(self._find)

    def admit(self, claim: Claim, count: int) -> tuple[int, str]:
        """Takes room for up to `count` such jobs. Gives how many, and what stopped the rest."""
        limits = self._binding(claim.uid, claim.account, claim.partition, claim.qos)
        charges = [(limit, self._charge(limit, claim)) for limit in limits]
        reason = ""
        for limit, charge in charges:
            if charge and (fitting := self._fitting(limit, charge, count)) < count:
                count, reason = fitting, f"Limited by {limit.name}"
        for limit, charge in charges:
            if self._accumulates(limit):
                limit.room -= charge * count
        return count, reason

    def _fitting(self, limit: _Limit, charge: float, count: int) -> int:
        if self._accumulates(limit):
            return max(0, int(limit.room / charge + 1e-9))
        if limit.key.startswith("Grp"):
            return count if limit.room > 0 else 0
        return count if charge <= limit.room else 0

    def _accumulates(self, limit: _Limit) -> bool:
        """Unless limits are `safe`, any job may start on the last minute of a budget."""
        if limit.key in ("GrpWall", "GrpTRESMins"):
            return self._safe
        return not limit.key.endswith(("PJ", "PN"))

    def _charge(self, limit: _Limit, claim: Claim) -> float:
        amount = claim.tres.get(limit.tres, 0) if limit.tres else 1
        if limit.measure not in ("Jobs", "TRES"):
            return amount * claim.minutes
        return amount / claim.nodes if limit.key.endswith("PN") else amount

    def _find(self, uid: str, account: str, partition: str, qos: str) -> Sequence[_Limit]:
        """Where several set the same limit, the first of these overrides the others: the
        partition's QOS, the job's QOS, and the associations."""
        limits = list(self._licenses)
        for name in (self._partitions.get(partition, {}).get("QoS", ""), qos):
            holders = ((name, "", ""), (name, account, ""), (name, "", uid))
            limits += _not_set_in(limits, (x for h in holders for x in self._qos.get(h, ())))
        everywhere = self._associations.get((account, uid, ""), [])
        chain = list(self._associations.get((account, uid, partition), everywhere))
        while account:
            # An account's `Max` is a default for its users, whose own associations show it.
            shared = self._associations.get((account, "", ""), ())
            chain += (limit for limit in shared if limit.key.startswith("Grp"))
            account = self._parents.get(account, "")
        return limits + _not_set_in(limits, chain)

    def _read_qos(self, line: str) -> None:
        name = line.removeprefix("QOS=").partition("(")[0]
        own, _, holders = line.partition(" Account Limits=")
        accounts, _, users = holders.partition("User Limits=")
        whose = f"QOS {name}"
        self._qos[name, "", ""] = _parse(own, whose)
        for account, settings in _HOLDER.findall(accounts):
            self._qos[name, account, ""] = _parse(settings, whose)
        for user, settings in _HOLDER.findall(users):
            # Older releases give only the number, and not `u1(1000)`.
            self._qos[name, "", user.rpartition("(")[2].rstrip(")")] = _parse(settings, whose)
        if re.search(" PreemptMode=[A-Z,]*(CANCEL|REQUEUE|SUSPEND)", own):
            self.preemptible.add(name)

    def _read_association(self, found: re.Match[str], line: str) -> None:
        account, uid, partition, parent = found.groups("")
        whose = f"its user in account {account}" if uid else f"account {account}"
        self._associations[account, uid, partition] = _parse(line, whose)
        if not uid:
            self._parents[account] = parent


def _parse(settings: str, whose: str) -> list[_Limit]:
    """From such as `MaxJobs=9(1) GrpTRES=cpu=64(12)`, where what is in use is in brackets."""
    return [
        _Limit(
            key,
            measure,
            tres,
            int(most) - float(used or 0),
            f"{'='.join(filter(None, (key, tres, most)))} of {whose}",
        )
        for key, measure, values in _SETTING.findall(settings)
        for tres, most, used in _VALUE.findall(values)
    ]


def _not_set_in(earlier: Sequence[_Limit], later: Iterable[_Limit]) -> list[_Limit]:
    taken = {(limit.key, limit.tres) for limit in earlier}
    if taken & {("MaxJobsPU", ""), ("MaxJobsPA", "")}:
        taken.add(("MaxJobs", ""))
    return [limit for limit in later if (limit.key, limit.tres) not in taken]
