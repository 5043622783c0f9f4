import pytest

from reconciler.plugins.contract import DriverContract
from tests.support.slurm import slurm_driver


class Partition:
    group = "a"
    nodes = ("n1", "n2")

    def __init__(self, slurm):
        self.slurm = slurm
        self.driver = slurm_driver(slurm.env)

    def takes_work(self, node):
        closed = "DRAIN" in self.slurm.state(node) or node in self.slurm.fences()
        return node in self.slurm.members(self.group) and not closed

    def start_work(self, node):
        self.job = self.slurm.occupy(node)

    def end_work(self, node):
        self.slurm.finish(self.job)

    def hold(self, node):
        self.slurm.drain(node, "bad DIMM")

    def cut_off(self):
        self.driver.context.runner.environments["head"] = None


class TestSlurm(DriverContract):
    @pytest.fixture
    def system(self, each_slurm):
        return Partition(each_slurm)
