import pytest

from reconciler.plugins.contract import DriverContract
from tests.support.htcondor import htcondor_driver


class Pool:
    group = "grid"
    nodes = ("n1", "n2")

    def __init__(self, htcondor):
        self.htcondor = htcondor
        self.driver = htcondor_driver(htcondor.env, self.nodes, collector="cm.lab:9618")
        self.takes_work = htcondor.is_open

    def start_work(self, node):
        self.job = self.htcondor.occupy(node)

    def end_work(self, node):
        self.htcondor.finish(self.job)

    def hold(self, node):
        self.htcondor.drain(node, "bad DIMM")

    def cut_off(self):
        self.driver.context.runner.environments["cm"] = None


class TestHTCondor(DriverContract):
    @pytest.fixture
    def system(self, htcondor):
        return Pool(htcondor)
