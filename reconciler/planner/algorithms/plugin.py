"""An algorithm plugin: what it is shown of its pool, and its answer laid out node by node."""

from collections import Counter
from itertools import compress

from reconciler.model.algorithm import DEFAULT_REGION, GroupView, LicenseView, PoolView, RegionView
from reconciler.model.snapshot import Job
from reconciler.model.words import counted
from reconciler.planner.algorithms.base import CountingAlgorithm
from reconciler.planner.allocation.orders import Orders
from reconciler.planner.rules.budgets import budget_limit
from reconciler.planner.state.assignment import MoveReason
from reconciler.planner.state.nodeset import NONE, each, size, union


class Plugin(CountingAlgorithm):
    def prepare(self) -> None:
        assert self.pool.decide, "plugins are loaded before anything is planned"
        self._counts = {
            (group, region): nodes
            for group, wanted in self.pool.decide(self._view()).items()
            for region, nodes in ({"": wanted} if isinstance(wanted, int) else wanted).items()
        }

    def draw_up(self, orders: Orders) -> Orders:
        """In proportion, so that an answer that is too large is cut down evenly."""
        nodes, most = self.state.nodes, size(self.quota.division.nodes)
        turns = [
            (nth / count, line)
            for line, count in self._counts.items()
            for nth in range(1, min(count, most) + 1)
        ]
        for _, (group, region) in sorted(turns):
            orders.add(group, nodes.regions.get(region, nodes.all))
        return orders

    def _view(self) -> PoolView:
        """Budgets and seats are what held and unknown nodes leave of them."""
        state, policy, share = self.state, self.state.policy, self.quota.size
        nodes = [state.nodes.counted[node] for node in each(self.quota.division.nodes)]
        nodes.sort(key=lambda node: node.name)
        names, current = frozenset(node.name for node in nodes), Counter(n.group for n in nodes)
        everywhere = tuple(policy.regions) or (DEFAULT_REGION,)
        groups = {
            one.name: GroupView(
                one.name, current[one.name], one.min, one.max, one.regions or everywhere
            )
            for one in map(policy.groups.__getitem__, self.pool.groups)
        }
        regions = {}
        for name, region in policy.regions.items():
            cost = {g: region.cost.get(g, 1) for g in groups if name in groups[g].regions}
            unlimited = len(region.nodes & names) * max(cost.values(), default=1)
            budget = unlimited if region.budget is None else budget_limit(state, region).high
            regions[name] = RegionView(name, region.nodes & names, budget, cost)
        whole = RegionView(DEFAULT_REGION, names, share, dict.fromkeys(groups, 1))
        seats = policy.licenses.items()
        return PoolView(
            name=self.pool.name,
            time=state.snapshot.time,
            size=share,
            groups=groups,
            regions=regions or {DEFAULT_REGION: whole},
            licenses={name: LicenseView(name, n, state.seats.elsewhere[name]) for name, n in seats},
            nodes=nodes,
            jobs=[
                j for j in (*state.jobs.running, *state.jobs.queue) if j.group in groups and j.id
            ],
        )

    def stuck(self) -> str:
        """It gives out no node at all, though idle ones could run the waiting jobs."""
        state, members = self.state, self.state.assignment.members
        if any(self._counts.values()) or not self.quota.size:
            return ""
        idle = state.nodes.empty & state.assignment.unclaimed & self.quota.division.nodes
        allowed = {g: idle & state.candidates.allowed[g] & ~members[g] for g in self.pool.groups}
        usable = {
            shape: state.shapes.fitting[shape] & allowed.get(job.group, NONE)
            for shape, job in state.shapes.examples.items()
            if shape not in state.record.unschedulable and state.seats.suffice(job)
        }
        unserved = compress(state.shapes.by_rank, state.capacity.lacks)
        if not (jobs := sum(bool(usable.get(shape)) for shape in unserved)):
            return ""
        nodes = counted(size(union(usable.values())), "idle node")
        waiting = f"{counted(jobs, 'job')} waiting"
        return f"{self.pool.algorithm} gives no group a node, with {waiting} and {nodes}."

    def label(self, group: str, job: Job | None) -> MoveReason:
        return MoveReason("demand", f"{self.pool.name}: {self._answer(group)}")

    def about_group(self, group: str) -> str:
        return f"{self._answer(group)}, of which {self.orders.filled(group):,} are possible."

    def _answer(self, group: str) -> str:
        asked = sum(count for (name, _), count in self._counts.items() if name == group)
        return f"{self.pool.algorithm} gives {group} {counted(asked, 'node')}"
