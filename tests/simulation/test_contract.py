import pytest

from reconciler.model.snapshot import Job
from reconciler.plugins.contract import DriverContract
from tests.support.simulation import cluster_of, driver_of, fleet_of, service, slurm


class Simulated:
    group = "a"
    nodes = ("n1", "n2")

    def __init__(self, kind):
        fleet = fleet_of("a", "a")
        self.cluster = cluster_of(fleet, kind("a", fleet))
        self.driver = driver_of(self.cluster, "a")

    def takes_work(self, node):
        return self.cluster.world.seat(node, "a").in_service

    def start_work(self, node):
        self.cluster.submit(Job("1", "a", "pending", runtime_s=60))
        assert self.cluster.world.seat(node, "a").tasks

    def end_work(self, node):
        assert self.cluster.world.seat(node, "a").tasks
        self.cluster.advance(60)

    def hold(self, node):
        self.cluster.hold(node, "bad DIMM")

    def cut_off(self):
        self.cluster.faults.unreadable.add("a")


class TestSimulatedDrivers(DriverContract):
    @pytest.fixture(params=[slurm, service])
    def system(self, request):
        return Simulated(request.param)
