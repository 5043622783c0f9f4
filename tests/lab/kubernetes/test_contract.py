import pytest

from reconciler.plugins.contract import DriverContract
from tests.support.kubernetes import kubernetes_driver


class Pool:
    group = "a"
    nodes = ("n1", "n2")

    def __init__(self, kubernetes):
        self.kubernetes = kubernetes
        kubernetes.join(self.group, *self.nodes)
        self.env = dict(kubernetes.env)
        self.driver = kubernetes_driver(self.env)

    def takes_work(self, node):
        return node in self.kubernetes.members(self.group)

    def start_work(self, node):
        self.kubernetes.occupy(node, "work")

    def end_work(self, node):
        assert not self.kubernetes.evicted("work")
        self.kubernetes.finish("work")

    def hold(self, node):
        self.kubernetes.kubectl("cordon", node)

    def cut_off(self):
        self.env["KUBECONFIG"] = str(self.kubernetes.write_kubeconfig("expired", "no-such-token"))


class TestKubernetes(DriverContract):
    @pytest.fixture
    def system(self, kubernetes):
        return Pool(kubernetes)
