"""Whether the promises hold, by the word of Slurm's tools and the farm's records, never our own."""

from dataclasses import dataclass

JOB_FIELDS = ("ArrayJobID", "State", "Partition", "RestartCnt", "PriorityLong", "Reason")
FENCE = ("ACTIVE", "root")
NOT_ENDED = ("PENDING", "RUNNING", "CONFIGURING", "COMPLETING", "REQUEUED", "PREEMPTED")


@dataclass
class Node:
    state: str
    reason: str
    partitions: set
    fenced: bool = False
    """It is in an active reservation that is for root alone."""

    @property
    def drained(self):
        return "drain" in self.state


class Oracle:
    """It is told what users and colleagues do. Any other harm is put down to the command."""

    def __init__(self, campus, farm):
        self.campus, self.farm = campus, farm
        self.jobs = set()
        """Those that their users still want."""
        self.held_jobs = set()
        self.may_requeue = set()
        self.drains = set()
        self.reservations = {}
        """Colleagues' own: the nodes of each, and whether it has begun."""
        self.nodes, self.workers, self._holds = {}, {}, set()

    def look(self):
        """Raises AssertionError if a promise has been broken since the last look."""
        # A killed run's last command may still be going, so a worker counts if it was there
        # both before and after Slurm was read.
        before = self.farm.workers()
        self.nodes = self._read_nodes()
        working = set(self._hosts(self.campus.run("squeue", "-h", "-t", "R,S", "-o", "%N")))
        shown = self.campus.reservations()
        fences = (r["Nodes"] for r in shown.values() if (r["State"], r["Users"]) == FENCE)
        for name in self._hosts(" ".join(fences)):
            self.nodes[name].fenced = True
        workers = {
            node: pid for node, pid in self.farm.workers().items() if before.get(node) == pid
        }
        faults = [
            *self.farm.record(),
            *self._harmed_jobs(),
            *self._double_use(workers, working),
            *self._lifted_holds(workers, shown),
        ]
        assert not faults, "; ".join(faults)
        self.workers = before | workers
        self.drains |= {
            name
            for name, node in self.nodes.items()
            if node.drained and node.reason.startswith(("Epilog error", "NHC:"))
        }
        self._holds = self.held_in_slurm()

    def held_in_slurm(self):
        begun = (nodes for nodes, active in self.reservations.values() if active)
        return self.drains.union(*begun)

    def confirm(self, pools):
        """For when `--check` has exited 0. `pools` are those of scenario.py."""
        self.look()
        excused = self.held_in_slurm().union(*map(self.farm.marked, ("held", "broken")))
        faults = [fault for pool in pools for fault in self._departures(pool, excused)]
        assert not faults, f"--check exited 0, but {'; '.join(faults)}"

    def _harmed_jobs(self):
        fields = ":|,".join(JOB_FIELDS) + ":"
        seen = set()
        for line in self.campus.run("squeue", "-h", "-t", "all", "-O", fields).splitlines():
            job, state, partition, restarts, priority, reason = line.split("|", 5)
            seen.add(job)
            if job not in self.jobs:
                continue
            if state not in NOT_ENDED:
                yield f"job {job} ended as {state}"
            elif restarts != "0" and partition != "scavenger" and job not in self.may_requeue:
                yield f"job {job} was requeued"
            elif state == "PENDING" and priority == "0" and job not in self.held_jobs:
                yield f"job {job} is held as {reason}"
        for job in sorted(self.jobs - seen):
            yield f"job {job} is gone"

    def _double_use(self, workers, working):
        for name in workers:
            if name in working:
                yield f"{name} runs a Slurm job beside its worker"
            elif not (self.nodes[name].drained or self.nodes[name].fenced):
                yield f"{name} has a worker, and is open to Slurm as {self.nodes[name].state}"

    def _lifted_holds(self, workers, shown):
        for name in sorted(self.drains):
            if not self.nodes[name].drained:
                yield f"the drain of {name} was lifted"
        for name, (nodes, _) in self.reservations.items():
            if name not in shown or set(self._hosts(shown[name]["Nodes"])) != nodes:
                yield f"reservation {name} was changed"
        for name in sorted(self._holds & self.held_in_slurm()):
            if name in workers and workers[name] != self.workers.get(name):
                yield f"a worker started on {name}, which was held"

    def _departures(self, pool, excused):
        homes = {name: self._homes(name, pool.groups) for name in pool.nodes}
        free = [name for name in pool.nodes if name not in excused]
        for name in free:
            node = self.nodes[name]
            if len(homes[name]) > 1 or (pool.split and not homes[name]):
                yield f"{name} is in {homes[name] or 'no group'}"
            elif homes[name] == ["farm"]:
                if name in self.farm.marked("paused"):
                    yield f"the worker of {name} is paused"
            elif node.drained or node.fenced:
                yield f"{name} is out of service as {node.state}"
        in_service = {g: sum(homes[name] == [g] for name in free) for g in pool.groups}
        for group, wanted in (pool.split or {}).items():
            if wanted == "rest":
                continue
            # Its held members may count, and it can't have what the first group must keep.
            listed = sum(group in homes[name] for name in pool.nodes)
            short = listed < wanted and in_service[pool.groups[0]] > 1
            if short or in_service[group] > wanted:
                yield f"{group} has {in_service[group]} of {pool.name} in service, not {wanted}"

    def _homes(self, name, groups):
        """A lent node is the farm's, though its partition still lists it."""
        if name in self.workers:
            return ["farm"]
        return sorted(self.nodes[name].partitions.intersection(groups))

    def _read_nodes(self):
        nodes = {}
        fields = "NodeList:|,PartitionName:|,StateComplete:|,Reason:"
        for line in self.campus.run("sinfo", "-hN", "-O", fields).splitlines():
            name, partition, state, reason = line.split("|", 3)
            nodes.setdefault(name, Node(state, reason, set())).partitions.add(partition)
        return nodes

    def _hosts(self, lists):
        folded = ",".join(sorted(set(lists.split())))
        if "[" not in folded:
            return folded.replace(",", " ").split()
        return self.campus.run("scontrol", "show", "hostnames", folded).split()
