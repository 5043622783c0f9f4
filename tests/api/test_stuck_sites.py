"""Each kind of stuck state on the example sites, in the status, the metrics and the webhook."""

import json
import shutil

import pytest
import yaml
from prometheus_client import CollectorRegistry

import reconciler
from reconciler.api.cluster import assemble
from reconciler.cli.metrics import Metrics
from reconciler.engine.manual import ByHand
from reconciler.model.snapshot import Job
from reconciler.report.status import render
from reconciler.simulation.cluster import SimulatedCluster
from tests.support.site import ROOT
from tests.support.watching import samples
from tests.support.webhook import NOTIFY, Webhook

WEEK_S = 7 * 86400
SITES = {
    "campus": ("batch", "ci"),
    "ai-lab": ("train", "infer"),
    "studio": ("render", "ci"),
}
"""A group with a `min` and a queue, and one of another system that may have its nodes."""


class Fleet:
    def __init__(self, site, name):
        self.site, (self.group, self.other) = site, SITES[name]
        self.hosts = site.inventory((ROOT / f"inventories/{name}.ini").read_text())
        self.policy = yaml.safe_load((ROOT / f"policies/{name}.yaml").read_text())
        self.policy["notify"] = NOTIFY
        self.folder = site.folder / ".simulated/hosts.ini"
        self.failing = set()
        self.edit()
        self.apply()
        self.node = self.world().members(self.group)[0]

    def edit(self, **keys):
        groups = self.policy["groups"]
        changed = groups | {self.group: groups[self.group] | keys}
        self.loaded = reconciler.load_site(
            self.hosts, self.site.policy(self.policy | {"groups": changed})
        )

    def world(self):
        return SimulatedCluster.open(self.loaded.policy, self.loaded.fleet, self.folder)

    def meddle(self, change):
        """Gives a function that takes the change back."""
        cluster, before = self.world(), self.folder.with_name("before")
        shutil.copy(self.folder / "cluster.json", before)
        change(cluster)
        cluster.save()
        return lambda: shutil.copy(before, self.folder / "cluster.json")

    def apply(self, *change, **settings):
        """Gives the metrics of that cycle."""
        metrics = Metrics(CollectorRegistry())
        with reconciler.connect(self.loaded) as cluster:
            cluster._assemble = self._assemble
            run = cluster.apply(*change, **settings)
            metrics.record(run, cluster.status_after(run), 0, config_ok=True, unsent=0)
        return samples(metrics.text().decode())

    def _assemble(self, site, remote):
        """The simulated cluster's faults last only for as long as it is open."""
        cluster = assemble(site, remote, ssh_config=None, show=print)
        cluster.clock.faults.failing |= self.failing
        return cluster

    def status(self):
        with reconciler.connect(self.loaded) as cluster:
            return json.loads(render(cluster.status(), "json"))


def a_min_that_cannot_be_met(fleet):
    def hold_all(cluster):
        for node in fleet.loaded.policy.groups[fleet.group].nodes:
            cluster.hold(node, "power cut")

    return "stuck", fleet.group, fleet.meddle(hold_all)


def a_held_node_that_its_group_no_longer_admits(fleet):
    fleet.meddle(lambda cluster: cluster.hold(fleet.node, "bad DIMM"))
    fleet.edit(nodes=sorted(fleet.loaded.policy.groups[fleet.group].nodes - {fleet.node}))
    return "stuck", fleet.node, fleet.edit


def a_job_that_no_node_can_run(fleet):
    job = Job("9001", fleet.group, "pending", "u1", gpus=99, runtime_s=60)
    return "stuck", "9001", fleet.meddle(lambda cluster: cluster.submit(job))


def a_held_node_that_is_open_to_two_systems(fleet):
    def join_both(cluster):
        cluster.world.join(cluster.world.seat(fleet.node, fleet.other), fleet.other)
        cluster.hold(fleet.node, "looking into it")

    return "stuck", fleet.node, fleet.meddle(join_both)


def a_fence_with_no_record_of_why(fleet):
    fleet.meddle(lambda cluster: cluster.advance(WEEK_S))
    fleet.apply(ByHand([fleet.node], None, "removed"), allow=["max_change"])
    (fleet.folder / "state.json").unlink()
    shutil.rmtree(fleet.folder / "journal")
    return "stuck", fleet.node, lambda: fleet.apply(ByHand([fleet.node], fleet.group))


def a_node_whose_step_fails(fleet):
    work = {"name": "kernel", "nodes": fleet.node, "steps": ["reboot"]}
    fleet.policy["maintenance"] = [work]
    fleet.edit(min=0)
    fleet.meddle(lambda cluster: cluster.advance(WEEK_S))
    fleet.failing = {("maintenance: reboot", fleet.node)}
    fleet.apply(wait_s=3600)
    assert fleet.status()["maintenance"] == [
        {"name": "kernel", "nodes": 1, "done": 0, "under_way": []}
    ]

    def mend():
        fleet.failing = set()
        fleet.apply(ByHand([fleet.node], None), wait_s=3600)

    return "quarantined", fleet.node, mend


def a_freeze(fleet):
    (fleet.folder / "freeze").write_text("by ann")
    return "refused", "freeze", (fleet.folder / "freeze").unlink


KINDS = [
    a_min_that_cannot_be_met,
    a_held_node_that_its_group_no_longer_admits,
    a_job_that_no_node_can_run,
    a_held_node_that_is_open_to_two_systems,
    a_fence_with_no_record_of_why,
    a_node_whose_step_fails,
    a_freeze,
]
NO_SUCH_STATE = {("studio", a_fence_with_no_record_of_why), ("studio", a_job_that_no_node_can_run)}
"""The studio has no scheduler, and its queues are only numbers."""


@pytest.mark.parametrize(
    ("name", "cause"), [(n, k) for n in SITES for k in KINDS if (n, k) not in NO_SUCH_STATE]
)
def test_it_is_named_everywhere_and_posted_once_and_so_is_its_end(site, name, cause, monkeypatch):
    with Webhook() as webhook:
        monkeypatch.setenv("HOOK", webhook.url)
        fleet = Fleet(site, name)
        kind, subject, mend = cause(fleet)
        series, key = (
            ("reconcile_alert_seconds", kind, subject),
            kind.replace("quarantined", "stuck"),
        )
        for _ in range(2):
            assert series in fleet.apply()
        assert subject in [each["subject"] for each in fleet.status()[key]]
        assert webhook.naming(subject) == [kind]
        mend()
        for _ in range(2):
            assert series not in fleet.apply()
        assert subject not in [each["subject"] for each in fleet.status()[key]]
        assert webhook.naming(subject) == [kind, f"cleared, was {kind}"]
