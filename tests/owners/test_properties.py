"""Owners on random simulated sites. RECONCILE_OWNER_SEEDS runs more of them."""

import os
from dataclasses import replace
from itertools import count
from random import Random

import pytest

from reconciler.model.fleet import Node
from reconciler.model.policy import Guards, Loans, Policy
from reconciler.model.snapshot import Job, NodeState
from reconciler.planner.plan import plan
from reconciler.simulation.mover import Mover
from reconciler.simulation.world import World, moment
from tests.support.planning import NOW, amount, make_policy, pool, static
from tests.support.simulation import service, slurm

SEEDS = range(int(os.environ.get("RECONCILE_OWNER_SEEDS", 20)))
CYCLE_S = 300
OWNERS, BORROWERS = ("o", "p"), ("a", "b")


class Site:
    """Two owners and two other groups, with random drivers, terms and pools."""

    def __init__(self, seed):
        self.dice = dice = Random(seed)
        self.ids = count()
        sizes = {"o": dice.randint(2, 6), "p": dice.randint(1, 4), "a": dice.randint(0, 4), "b": 1}
        self.homes = {f"{g}{n}": g for g, size in sizes.items() for n in range(size)}
        self.fleet = {name: Node(name, cpus=4) for name in self.homes}
        groups = {name: self._group(name) for name in sizes}
        states = [NodeState(name, "idle") for name in self.homes]
        pools = make_policy(states, self._pools(), list(groups)).pools
        guards = Guards(max_change=None, per_hour=dice.choice((None, None, 30)))
        self.policy = Policy(groups, pools, guards=guards)
        self.world = World(self.policy, self.fleet, NOW.timestamp())
        for name, group in self.homes.items():
            self.world.enrol(name, group)
        self.mover = Mover(self.world, move_s=0)

    def _group(self, name):
        dice = self.dice
        settings = {"min": dice.choice((0, 0, 1)), "requeue": dice.random() < 0.2}
        settings["sla_s"] = dice.choice((60, 86_400))
        if name in OWNERS:
            settings["owns"] = frozenset(n for n, home in self.homes.items() if home == name)
            settings["loans"] = Loans(
                to=dice.choice((None, None, frozenset("a"), frozenset("ab"))),
                max=amount(dice.choice(("100%", "100%", "50%", 1))),
                after_s=dice.choice((0, 300, 900)),
                recall_s=dice.choice((900, 3600)),
            )
        return dice.choice((slurm, service))(name, self.fleet, **settings)

    def _pools(self):
        algorithm = self.dice.choice(("deadline", "deadline", "fair_share", "weighted"))
        theirs = frozenset(name for name, home in self.homes.items() if home in OWNERS)
        layouts = {
            "one pool": {"all": pool(algorithm)},
            "owners in no pool": {"all": pool(algorithm, groups=BORROWERS)},
            "two shares": {
                "owners": pool("deadline", "50%", groups=OWNERS),
                "others": pool(algorithm, "50%", groups=BORROWERS),
            },
            "two sets of nodes": {
                "owners": pool("deadline", nodes=theirs, groups=OWNERS),
                "others": pool(algorithm, nodes=frozenset(self.homes) - theirs, groups=BORROWERS),
            },
            "split": {"all": static(a="50%", b="20%", o="rest")},
        }
        self.layout = self.dice.choice(list(layouts))
        return layouts[self.layout]

    def submit(self, group, length_s, nodes=1, cpus=4, limit_s=None):
        now, user = moment(self.world.now), self.dice.choice("xyz")
        job = Job(str(next(self.ids)), group, "pending", user, nodes=nodes, cpus=cpus)
        self.world.submit(replace(job, runtime_s=limit_s or length_s, submitted=now), length_s)
        return job.id

    def submit_any(self, groups, most=3):
        dice = self.dice
        for _ in range(dice.randint(0, most)):
            group = dice.choice(groups)
            cpus = 4 if group in OWNERS else dice.choice((1, 2, 4))
            self.submit(
                group, dice.choice((200, 900, 3000, 20_000)), dice.choice((1, 1, 1, 2)), cpus
            )

    def cycle(self):
        """Gives the snapshot, its plan, and whether anything changed. Then a cycle passes."""
        self.world.run_until(self.world.now)
        snapshot = self.mover.snapshot()
        decided = plan(self.policy, self.fleet, snapshot)
        changed = self.mover.apply(decided)
        self.world.run_until(self.world.now + CYCLE_S)
        assert not self.world.harm
        return snapshot, decided, changed

    def away(self, owner):
        places = {name: self.mover.memory[name].group for name in self.policy.groups[owner].owns}
        return {name: place for name, place in places.items() if place != owner}


def waiting(snapshot, owner):
    """Its waiting jobs that its own nodes are enough for."""
    jobs = (job for job in snapshot.jobs if (job.group, job.state) == (owner, "pending"))
    return [job for job in jobs if job.nodes <= sum(n.name[0] == owner for n in snapshot.nodes)]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_loan_passes_its_limits_and_no_owner_waits_for_longer_than_a_drain(seed):
    site = Site(seed)
    recalled = {}
    for turn in range(40):
        site.submit_any((*BORROWERS, *BORROWERS, *OWNERS) if turn % 20 > 7 else BORROWERS)
        snapshot, decided, _ = site.cycle()
        nodes, now = {node.name: node for node in snapshot.nodes}, snapshot.time.timestamp()
        recalls = [move.node for move in decided.moves if move.cause == "recall"]
        recalled = {name: recalled.get(name, now) for name in recalls}
        for name in OWNERS:
            owner, away, jobs = site.policy.groups[name], site.away(name), waiting(snapshot, name)
            assert len(away) <= owner.loans.max.of(len(owner.owns))
            assert set(away.values()) <= (owner.loans.to or set(site.policy.groups))
            for move in decided.moves:
                if move.source == name and move.node in owner.owns:
                    assert not jobs
                    if move.cause == "demand":
                        assert not move.busy
                        idle_since = nodes[move.node].idle_since or snapshot.time
                        assert now - idle_since.timestamp() >= owner.loans.after_s
            # What its waiting work lacks is on its way, and none of that is late.
            mine = [n for n in snapshot.nodes if n.group == name]
            theirs = {n for job in snapshot.jobs if job.group == name for n in job.runs_on}
            free = sum(node.name not in theirs for node in mine if node.name in owner.owns)
            free += sum(node.name not in owner.owns and node.state != "busy" for node in mine)
            free += sum(m.destination == name and m.cause != "recall" for m in decided.moves)
            lent = {n for n in owner.owns if nodes[n].group != name}
            coming = lent.intersection(recalls)
            assert len(coming) >= min(len(lent), sum(job.nodes for job in jobs) - free)
            for node in coming & away.keys():
                assert now - recalled[node] < owner.loans.recall_s


@pytest.mark.parametrize("seed", SEEDS)
def test_an_owners_job_for_all_its_nodes_starts_within_recall_and_one_cycle(seed):
    site = Site(seed)
    for _ in range(site.dice.randint(4, 12)):
        site.submit_any(("a", "b", "p"), most=6)
        site.cycle()
    owner = site.policy.groups["o"]
    site.world.run_until(site.world.now + 1)
    job, asked = site.submit("o", 1e6, nodes=len(owner.owns)), site.world.now
    site.world.run_until(asked + CYCLE_S - 1)
    while site.world.now <= asked + owner.loans.recall_s + CYCLE_S:
        site.submit_any(BORROWERS, most=6)
        site.cycle()
    [started] = [task.started for task in site.world.running.values() if task.job.id == job]
    assert started - asked <= owner.loans.recall_s + CYCLE_S


@pytest.mark.parametrize("seed", SEEDS)
def test_steady_demand_comes_to_rest(seed):
    """These jobs say that they take ten minutes, and never end."""
    site = Site(seed)
    for groups in (BORROWERS, (*OWNERS, *BORROWERS)):
        for _ in range(site.dice.randint(1, 12)):
            group, width = site.dice.choice(groups), site.dice.choice((1, 1, 2, 3))
            site.submit(group, 1e9, width, limit_s=600)
        quiet = 0
        for _ in range(80):
            quiet = 0 if site.cycle()[2] else quiet + 1
            if quiet > 13:
                break
        assert quiet > 13


@pytest.mark.parametrize("seed", SEEDS)
def test_with_every_queue_empty_every_node_that_demand_took_is_home(seed):
    site = Site(seed)
    for _ in range(10):
        site.submit_any((*BORROWERS, *BORROWERS, *OWNERS), most=5)
        site.cycle()
    for scheduler in site.world.schedulers.values():
        scheduler.queue.clear()
    site.world.run_until(site.world.now + 20_000)
    for _ in range(3):
        site.cycle()
    unowned = sum(home in BORROWERS for home in site.homes.values())
    for_mins = max(0, sum(site.policy.groups[name].min for name in BORROWERS) - unowned)
    assert site.layout == "split" or len(site.away("o") | site.away("p")) <= for_mins
