"""The jobs that keep nodes busy: which may be requeued, and which must be awaited."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from functools import cache, cached_property

from reconciler.drivers.slurm.cluster import Cluster
from reconciler.drivers.slurm.overlaps import makes_way, tier
from reconciler.drivers.slurm.reads import QOS_FIELDS, RUNNING_FIELDS
from reconciler.drivers.slurm.resources import seconds
from reconciler.model.names import expand
from reconciler.model.words import utc

Row = Mapping[str, str]
"""A job, or one component of a heterogeneous job, by the names in `RUNNING_FIELDS`."""


class Running:
    """`requeueing` are the partitions whose groups have `preempt: requeue`."""

    def __init__(self, cluster: Cluster, requeueing: Collection[str]) -> None:
        self._cluster, self._requeueing = cluster, requeueing
        self.on: dict[str, list[Row]] = {}
        """By Slurm's name for each node."""
        self._components: dict[str, list[Row]] = {}
        nodes = cache(expand)
        for values in cluster.running:
            job = dict(zip(RUNNING_FIELDS, values, strict=True))
            self._components.setdefault(_id(job), []).append(job)
            for node in nodes(job["NodeList"]):
                self.on.setdefault(node, []).append(job)

    def to_requeue(self, node: str, partition: str) -> list[str]:
        """The ids of all its jobs, or none: requeueing only some would not free it."""
        if self._staying(node, partition):
            return []
        return sorted({_id(job) for job in self.on.get(node, ())})

    def to_stop(self, node: str, partitions: Collection[str]) -> list[str]:
        """Each job's id, after `r` to requeue it or `c` to cancel it.

        None if any is of another partition, or in a reservation: the node would not be freed.
        """
        jobs = self.on.get(node, ())
        if any(
            job["Partition"] not in partitions or job["Reservation"] != "(null)" for job in jobs
        ):
            return []
        whole = ((_id(job), self._components[_id(job)]) for job in jobs)
        return sorted({"cr"[all(map(can_requeue, parts))] + name for name, parts in whole})

    def awaited(self, node: str, partition: str | None) -> str:
        """The last to end of the jobs that stay. With no `partition` that requeues, all do."""
        staying = self._staying(node, partition) if partition else self.on.get(node)
        if not staying:
            return ""
        last = max(staying, key=lambda job: (_end(job) is None, _end(job), job["JobArrayID"]))
        end = _end(last)
        if last["StateCompact"] == "S":
            when = "is suspended"
        else:
            when = f"ends by {clock(end, self._cluster.time)}" if end else "has no time limit"
        return f"job {last['JobArrayID']} of {last['UserName']} {when}"

    def is_scavenged(self, node: str, managed: Collection[str]) -> bool:
        """Whether all its jobs are of other partitions, and make way for each of `managed`."""
        return node in self.on and all(
            job["Partition"] != by and makes_way(self._preemption(job, by).get("PreemptMode", ""))
            for job in self.on[node]
            for by in managed
        )

    def _staying(self, node: str, partition: str) -> list[Row]:
        return [job for job in self.on.get(node, ()) if not self._may_requeue(job, partition)]

    def _may_requeue(self, job: Row, partition: str) -> bool:
        """A heterogeneous job goes back to the queue whole, so each component must allow it."""
        return all(
            can_requeue(part)
            and (part["Partition"] in self._requeueing or self._preemptible(part, partition))
            for part in self._components[_id(job)]
        )

    def _preemptible(self, job: Row, by: str) -> bool:
        """Whether Slurm would requeue it at once for a job of the partition `by`."""
        rules, qos = self._preemption(job, by), self._qos.get(job["QOS"], {})
        exempt = qos.get("PreemptExemptTime") or self._cluster.config.get("PreemptExemptTime", "")
        return (
            "REQUEUE" in rules.get("PreemptMode", "").split(",")
            # `scontrol requeue` would not give it the time to save its work that it was promised.
            and not rules.get("GraceTime", "").strip("0:")
            and int(job["StartTime"]) + seconds(exempt) <= self._cluster.time
        )

    def _preemption(self, job: Row, by: str) -> Row:
        """The settings under which a job of the partition `by` preempts it. Empty if none does."""
        config, partitions = self._cluster.config, self._cluster.partitions
        if config.get("PreemptType") == "preempt/partition_prio":
            rules = partitions.get(job["Partition"], {})
            outranked = tier(rules) < tier(partitions.get(by, {}))
        elif config.get("PreemptType") == "preempt/qos":
            rules = self._qos.get(job["QOS"], {})
            outranked = any(job["QOS"] in each["Preempt"].split(",") for each in self._qos.values())
        else:
            return {}
        mode = rules.get("PreemptMode", "").upper()
        if mode == "CLUSTER":
            mode = config.get("PreemptMode", "")
        is_exposed = outranked and job["Reservation"] == "(null)"
        return {**rules, "PreemptMode": mode} if is_exposed else {}

    @cached_property
    def _qos(self) -> Mapping[str, Row]:
        return {row[0]: dict(zip(QOS_FIELDS, row, strict=True)) for row in self._cluster.qos}


def stopped(jobs: str) -> str:
    """In words, from the ids of `to_stop` with commas between them."""
    done = {"cancelled": "c", "requeued": "r"}
    ids = {verb: [job[1:] for job in jobs.split(",") if job[0] == done[verb]] for verb in done}
    return " and ".join(f"{verb} job {', '.join(ids[verb])}" for verb in done if ids[verb])


def clock(time: int, now: int) -> str:
    return utc(datetime.fromtimestamp(time, UTC), datetime.fromtimestamp(now, UTC))


def can_requeue(job: Row) -> bool:
    return job["Requeue"] == "1" and job["BatchFlag"] != "0"


def _id(job: Row) -> str:
    """The plain id of an array's last task would name the whole array, hence JobArrayID."""
    return job["JobArrayID"].partition("+")[0]


def _end(job: Row) -> int | None:
    return int(job["EndTime"]) if seconds(job["TimeLimit"]) and job["EndTime"].isdigit() else None
