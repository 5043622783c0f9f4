"""A campus's users, administrators and faults, one seeded step at a time."""

import itertools
import json
import random
import subprocess
from collections import Counter

from tests.lab.base import until
from tests.lab.campus.farm import HOOKS
from tests.lab.campus.oracle import Oracle
from tests.lab.campus.scenario import AWKWARD, FLEET, MEMBERSHIP, ORDINARY, OWNERS, policy, pools
from tests.lab.servers.campus import HOSTS, NODES

MOST_JOBS = 14
WEIGHTS = Counter(
    run=12,
    run_killed=4,
    run_disturbed=2,
    check=2,
    edit_policy=5,
    submit=12,
    submit_awkward=10,
    end_job=14,
    render=7,
    end_tasks=4,
    drain=3,
    resume=2,
    resume_all=2,
    fail_epilog=2,
    fail_health=1,
    pause_worker=3,
    break_hook=3,
    mend=3,
    reserve=2,
    end_reservation=2,
    reconfigure=1,
    settle=1,
)


class Walk:
    """Each key of `WEIGHTS` is a method, which returns what it did, or nothing if it could not."""

    def __init__(self, site, campus, farm, seed):
        self.site, self.campus, self.farm = site, campus, farm
        self.oracle = Oracle(campus, farm)
        self.random = random.Random(seed)
        self.steps, self.output, self.confirmed = [], "", 0
        self.pools = pools()
        self._requeueing, self._jobs = set(), {}
        self._names = itertools.count(1)
        campus.configure(membership=MEMBERSHIP)
        site.inventory(HOSTS)
        self.take("edit_policy")

    def take(self, name=None):
        self.steps.append("")
        done = None
        while not done:
            self.steps[-1] = name or self.random.choices(list(WEIGHTS), WEIGHTS.values())[0]
            done = getattr(self, self.steps[-1])()
        self.steps[-1] += f": {done}"
        self.oracle.look()

    def run(self):
        code = self._command("--yes")
        if "matches the policy" not in self.output:
            return f"exit {code}"
        self.oracle.look()
        return f"exit {code}, then --check: {self.check()}"

    def run_killed(self):
        return self._interrupt(lambda process: process.kill() or "killed")

    def run_disturbed(self):
        colleagues = (self.drain, self.drain, self.resume_all, self.render)
        return self._interrupt(lambda _: self.random.choice(colleagues)())

    def check(self):
        if not (code := self._command("--check")):
            self.oracle.confirm(self.pools)
            self.confirmed += 1
        return f"exit {code}"

    def edit_policy(self):
        for pool in self.pools:
            first, second, _ = pool.groups
            most = len(pool.nodes) // 2
            counts = {second: self.random.randint(1, most), "farm": self.random.randrange(most)}
            pool.split = {first: "rest", **counts} if self.random.random() < 0.7 else None
        self._requeueing = {name for name in MEMBERSHIP if self.random.random() < 0.15}
        in_flight = self.random.choice(("25%", "100%"))
        self.site.policy(policy(self.campus, self.farm, self.pools, self._requeueing, in_flight))
        waiting = [{"id": 1, "count": count} for count in self.random.choice(((), (2,), (6,)))]
        self.site.write("farm.json", json.dumps([job | {"exclusive": True} for job in waiting]))
        splits = [pool.split or "deadline" for pool in self.pools]
        return (
            f"{splits}, requeue {sorted(self._requeueing)}, in_flight {in_flight}, farm {waiting}"
        )

    def submit(self, requests=ORDINARY):
        if len(self._jobs) >= MOST_JOBS:
            return self.end_job()
        request = self.random.choice(requests).format(cpu=self.random.choice(FLEET[:8]))
        partition = request.split()[0]
        user = OWNERS.get(partition) or self.random.choice(("u1", "u2"))
        return self._submit(request, user)

    def submit_awkward(self):
        return self.submit(AWKWARD)

    def end_job(self):
        if not self._jobs:
            return None
        job = self.random.choice(list(self._jobs))
        self._end(job)
        return job

    def render(self):
        nodes = self._some(self.farm.workers())
        for node in nodes:
            self.farm.do("render", node)
        return nodes

    def end_tasks(self):
        nodes = self._some(self.farm.marked("task"))
        for node in nodes:
            self.farm.do("finish", node)
        return nodes

    def drain(self):
        node = self.random.choice(FLEET)
        reason = self.random.choice(("bad DIMM", "reconcile: ask Ann first"))
        self.campus.drain(node, reason)
        self.oracle.drains.add(node)
        return f"{node}, {reason}"

    def resume(self):
        return self._resume(self._some(self.oracle.drains))

    def resume_all(self):
        return self._resume(NODES)

    def fail_epilog(self):
        shown = self.campus.run("squeue", "-h", "-t", "R", "-o", "%F %B").splitlines()
        running = [pair for pair in sorted(map(str.split, shown)) if pair[0] in self._jobs]
        if not running:
            return None
        job, node = self.random.choice(running)
        self.campus.break_epilog(node)
        self._end(job)
        until(lambda: not self.campus.run("squeue", "-h", "-j", job))
        self.oracle.drains.add(node)
        return f"{node}, as job {job} ends"

    def fail_health(self):
        self.campus.sicken(node := self.random.choice(FLEET))
        return node

    def pause_worker(self):
        if not (workers := list(self.farm.workers())):
            return None
        self.farm.do("hold", node := self.random.choice(workers))
        return node

    def break_hook(self):
        node = self.random.choice([*self.farm.workers()] * 3 + FLEET)
        self.farm.break_hook(node, hook := self.random.choice(HOOKS))
        return f"{hook} of {node}"

    def mend(self):
        self.farm.mend_hooks()
        for node in self.farm.marked("held"):
            self.farm.do("release", node)
        for node in FLEET:
            self.campus.break_epilog(node, broken=False)
            if (self.campus.folder / f"sick.{node}").exists():
                self.oracle.drains.discard(node)
                self.campus.sicken(node, sick=False)
        # The health check resumes only what bears its own reason.
        self.oracle.drains |= self._drained_by_others()
        return "hooks, pauses, epilogs and health"

    def reserve(self):
        name, nodes = f"course{next(self._names)}", sorted(self.random.sample(FLEET[:8], 2))
        start = self.random.choice(("now", "now+2hours", "now+2days"))
        settings = (f"StartTime={start}", "Duration=600", "Flags=IGNORE_JOBS")
        try:
            self.campus.reserve(name, ",".join(nodes), *settings)
        except AssertionError:
            return f"{nodes} from {start}, refused"
        self.oracle.reservations[name] = (set(nodes), start == "now")
        job = self._submit(f"short --reservation={name}", "u2") if start == "now" else "no job"
        return f"{name}, {nodes} from {start}, {job}"

    def end_reservation(self):
        if not (name := next(iter(self.oracle.reservations), None)):
            return None
        for job, request in list(self._jobs.items()):
            if request.endswith(f"--reservation={name}"):
                self._end(job)
        del self.oracle.reservations[name]
        until(lambda: not self._try("scontrol", "delete", f"ReservationName={name}"))
        return name

    def reconfigure(self):
        self.campus.reconfigure()
        return "done"

    def settle(self):
        """With all work ended and all faults mended, a few runs must bring the policy about."""
        self.mend()
        for job in list(self._jobs):
            self._end(job)
        for node in self.farm.marked("task"):
            self.farm.do("finish", node)
        while self.oracle.reservations:
            self.end_reservation()
        until(lambda: not self.campus.run("squeue", "-h"))
        self.resume_all()
        for runs in range(1, 6):
            self.oracle.look()
            self._command("--yes", "--allow", "backoff")
            if self.check() == "exit 0":
                return f"in {runs} runs"
        raise AssertionError("a quiet, sound fleet does not come to match its policy")

    def _command(self, *flags):
        self._allow_requeues()
        with self.site.start(*flags, stderr=subprocess.STDOUT) as process:
            self.output = process.communicate(timeout=300)[0]
        assert process.returncode in (0, 1, 3, 4) and "Unexpected" not in self.output, "it crashed"
        return process.returncode

    def _interrupt(self, action):
        """Act as a run announces one of its writes, which no speed of the machine changes."""
        edited = self.edit_policy()
        self._allow_requeues()
        chosen, done, lines = (
            self.random.choice((1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 11)),
            "not interrupted",
            [],
        )
        with self.site.start("--yes", "-v", stderr=subprocess.STDOUT) as process:
            writes = 0
            for line in process.stdout:
                lines.append(line)
                if "] write" in line and line.startswith("[") and (writes := writes + 1) == chosen:
                    done = f"at write {chosen}: {action(process)}"
        self.output = "".join(
            line for line in lines if line.strip() and not line.startswith("    ")
        )
        return f"{edited}, {done}, exit {process.returncode}"

    def _allow_requeues(self):
        for job, request in self._jobs.items():
            if self._requeueing.intersection(request.replace(",", " ").split()):
                self.oracle.may_requeue.update(_components(job, request))

    def _submit(self, request, user):
        try:
            job = self.campus.submit("-p", *request.split(), user=user)
        except AssertionError:
            return f"{request}, refused"
        self._jobs[job] = request
        self.oracle.jobs.update(_components(job, request))
        if "--hold" in request:
            self.oracle.held_jobs.add(job)
        return f"{request} is job {job}"

    def _end(self, job):
        self.oracle.jobs.difference_update(_components(job, self._jobs.pop(job)))
        self.campus.release(job)
        self._try("scancel", "-Q", job)

    def _resume(self, nodes):
        self.oracle.drains.difference_update(nodes)
        # Slurm complains of those that are in service, and resumes the others.
        if nodes:
            self._try("scontrol", "update", f"NodeName={','.join(nodes)}", "State=RESUME")
        return "all" if nodes == NODES else nodes

    def _drained_by_others(self):
        shown = self.campus.run("sinfo", "-hN", "-t", "drain", "-o", "%N %E").splitlines()
        return {line.split()[0] for line in shown if "reconcile: moving" not in line}

    def _some(self, nodes):
        return [node for node in sorted(nodes) if self.random.random() < 0.6]

    def _try(self, *command):
        return subprocess.run(command, env=self.campus.env, capture_output=True).returncode


def _components(job, request):
    return [str(int(job) + i) for i in range(request.count(" : ") + 1)]
