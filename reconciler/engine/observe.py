"""Reading the cluster: every driver's probes in one batch, and the answers back to each."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from reconciler.documents.state import BLANK, NodeRecord, State
from reconciler.drivers.demand import demand_probes, observe_demand
from reconciler.drivers.interface import Driver, Observation, Sighting, Sightings, all_unread
from reconciler.engine import scale
from reconciler.engine.awaited import job_and_end
from reconciler.engine.cluster import Cluster
from reconciler.engine.done_when import Answers, ask_done_when
from reconciler.engine.power import notice_woken, stand_in
from reconciler.model.names import fold
from reconciler.model.policy import Group
from reconciler.model.scale import Reading
from reconciler.model.snapshot import Job, Problem
from reconciler.remote.commands import Command, Result


@dataclass(slots=True)
class Survey:
    views: dict[str, dict[Driver, Sighting]]
    observations: list[Observation] = field(default_factory=list)
    running: dict[str, dict[str, Job]] = field(default_factory=dict)
    """For each group with a `demand`, a job that it lists as running on each node."""
    scales: list[Reading] = field(default_factory=list)
    done_when: dict[str, Answers] = field(default_factory=dict)
    records: Mapping[str, NodeRecord] = field(default_factory=dict)
    """The state's own, where the policy has `power`."""

    def to_probe(self, driver: Driver, nodes: list[str]) -> list[str]:
        """A worker's host that is off would keep us waiting. One that may still be on is asked."""
        if not (driver.asks_nodes and self.records):
            return nodes
        steps = ((name, self.records.get(name, BLANK).progress) for name in nodes)
        return [
            n for n, at in steps if not (at and at.is_off and (at.finished or at.power == "on"))
        ]

    def update(self, driver: Driver, sightings: Sightings) -> None:
        """A node that its group's queue lists as running work is busy, whatever its hook says."""
        queues = [self.running[group] for group in driver.groups if group in self.running]
        running = {name: job for queue in queues for name, job in queue.items()}
        for name, seen in sightings.items():
            if name in running and seen.groups and seen.busy is not None:
                awaited = seen.awaited or f"{job_and_end(running[name])}, says its queue"
                seen = replace(seen, busy=True, awaited=awaited)
            if seen.unknown and driver.asks_nodes and self.records.get(name, BLANK).is_off:
                seen = stand_in(self.records[name])
            if name in self.views:
                self.views[name][driver] = seen

    def read_queue(self, group: Group, seen: Observation) -> None:
        """A queue that can't be read is taken to be as it was."""
        if not seen.problems:
            jobs = (job for job in seen.jobs if job.state == "running" and job.group == group.name)
            self.running[group.name] = {name: job for job in jobs for name in job.runs_on}


def observe(cluster: Cluster, state: State) -> Survey:
    """The whole fleet and every queue."""
    _brief_drivers(cluster, state)
    notice_woken(cluster, state)
    survey = Survey({name: {} for name in cluster.fleet})
    survey.records = state.nodes if cluster.policy.power else {}
    asked = {driver: _to_ask(cluster, driver, state) for driver in cluster.drivers}
    probed = {driver: survey.to_probe(driver, nodes) for driver, nodes in asked.items()}
    probes = {driver: driver.probes(nodes, queue=True) for driver, nodes in probed.items()}
    groups = cluster.policy.groups
    fed = _fed(cluster, groups)
    feeds = [demand_probes(group) for group in fed]
    answers = _answer(cluster, [*probes.values(), *feeds, scale.probes(cluster)])

    queues = _read_queues(cluster, survey, fed, feeds, answers)
    observed = {
        driver: driver.observe(nodes, [answers[probe] for probe in probes[driver]], queue=True)
        for driver, nodes in probed.items()
    }
    for driver, seen in (observed | dict(_twins(observed))).items():
        nodes = asked[driver]
        survey.observations.append(seen)
        survey.update(driver, _complete(driver, seen, [*nodes, *_also_known(driver, seen, state)]))
    survey.scales, unread = scale.read(cluster, state, answers, survey.observations)
    survey.observations += [*queues, Observation(problems=unread)]
    survey.observations.append(Observation(problems=list(_untrusted(answers.values(), survey))))
    survey.done_when = ask_done_when(cluster, state, survey.views)
    if _is_blind(survey):
        survey.observations.append(Observation(problems=[Problem("No node could be read.")]))
    return survey


def look_again(cluster: Cluster, survey: Survey, nodes: Collection[str]) -> None:
    """Bring some nodes' views up to date."""
    asked: dict[Driver, list[str]] = {}
    for name in nodes:
        for driver in survey.views[name]:
            asked.setdefault(driver, []).append(name)
    probed = {driver: survey.to_probe(driver, names) for driver, names in asked.items()}
    probes = {driver: driver.probes(names, queue=False) for driver, names in probed.items()}
    fed = _fed(cluster, [name for driver in asked for name in driver.groups])
    feeds = [demand_probes(group) for group in fed]
    answers = _answer(cluster, [*probes.values(), *feeds])
    _read_queues(cluster, survey, fed, feeds, answers)
    for driver, names in asked.items():
        results = [answers[probe] for probe in probes[driver]]
        seen = driver.observe(probed[driver], results, queue=False)
        sightings = _complete(driver, seen, names)
        survey.update(driver, {name: sightings[name] for name in names})


def _fed(cluster: Cluster, names: Collection[str]) -> list[Group]:
    groups = (cluster.policy.groups[name] for name in names)
    return [group for group in groups if group.demand and not cluster.simulated]


def _read_queues(
    cluster: Cluster,
    survey: Survey,
    fed: Sequence[Group],
    feeds: Sequence[Sequence[Command]],
    answers: Mapping[Command, Result],
) -> list[Observation]:
    queues = []
    for group, feed in zip(fed, feeds, strict=True):
        queues.append(observe_demand(group, cluster.policy.groups, [answers[p] for p in feed]))
        survey.read_queue(group, queues[-1])
    return queues


def _answer(cluster: Cluster, batches: Sequence[Sequence[Command]]) -> dict[Command, Result]:
    commands = list(dict.fromkeys(command for batch in batches for command in batch))
    return dict(zip(commands, cluster.runner.run(commands), strict=True))


def _brief_drivers(cluster: Cluster, state: State) -> None:
    moving = {name: record.transit for name, record in state.nodes.items() if record.transit}
    maybe_removed = {name for name, way in moving.items() if not way.waiting}
    cluster.recorded.clear()
    cluster.drained.clear()
    for name, group in cluster.policy.groups.items():
        if (known := state.groups.get(name)) and known.identity == group.driver.identity:
            cluster.recorded[name] = set(known.members) - maybe_removed
    cluster.fences.fleet = state.fleet or ""
    cluster.fences.inherited = {name for name, record in state.nodes.items() if record.inherited}
    halts = ((name, record.halt) for name, record in state.nodes.items())
    halted = {(name, halt.group) for name, halt in halts if halt and not halt.lost}
    for name in cluster.policy.groups:
        cluster.drained[name] = {
            node
            for node, way in moving.items()
            if not (way.intact and way.destination == name) and (node, name) not in halted
        }


def _to_ask(cluster: Cluster, driver: Driver, state: State) -> list[str]:
    """Who may join, and who may still be a member although they may no longer join."""
    names = cluster.eligible(driver).union(*map(state.possible_members, driver.groups))
    return [name for name in cluster.fleet if name in names]


def _twins(observed: Mapping[Driver, Observation]) -> Iterator[tuple[Driver, Observation]]:
    """Two drivers of one scheduler would each take it for a rival, and drain all its nodes."""
    clusters: dict[str, list[Driver]] = {}
    for driver, seen in observed.items():
        clusters.setdefault(seen.cluster, []).append(driver)
    for cluster, drivers in clusters.items():
        if cluster and len(drivers) > 1:
            groups = tuple(name for driver in drivers for name in driver.groups)
            message = (
                f"{' and '.join(groups)} are in one cluster, but the policy reaches it in several "
                "ways. Give them the same controller, or the same host, context and kubeconfig."
            )
            yield from ((driver, all_unread(groups, message)) for driver in drivers)


def _also_known(driver: Driver, seen: Observation, state: State) -> list[str]:
    """The further nodes that a scheduler which can't be read may be giving work to."""
    if not any(problem.unread_groups for problem in seen.problems):
        return []
    groups = driver.groups.keys() & state.groups.keys()
    return [name for group in groups for name in state.groups[group].knows]


def _complete(driver: Driver, seen: Observation, nodes: Sequence[str]) -> Sightings:
    """A node that the driver says nothing of is unknown, not absent."""
    silence = Sighting(unknown=f"{', '.join(driver.groups)} can't be read")
    return dict.fromkeys(nodes, silence) | dict(seen.nodes)


def _is_blind(survey: Survey) -> bool:
    """Nodes that are down are routine, but not all of them at once with no error to say why."""
    views = [view for view in survey.views.values() if not any(s.asleep for s in view.values())]
    if len(views) <= 1 or any(seen.problems for seen in survey.observations):
        return False
    return all(any(sighting.unknown for sighting in view.values()) for view in views)


def _untrusted(answers: Collection[Result], survey: Survey) -> Iterator[Problem]:
    """A node that is down is routine, but a wrong host key is an error."""
    told = " ".join(problem.message for seen in survey.observations for problem in seen.problems)
    hosts: dict[str, set[str]] = {}
    for result in answers:
        if result.fault == "untrusted" and result.cause not in told:
            hosts.setdefault(result.cause, set()).add(result.command.host)
    for cause, names in hosts.items():
        yield Problem(f"{fold(names)}: {cause}")
