"""Slurm and the systemd hosts as one fleet, with runners that share no disk."""

import pytest

from tests.lab.base import scratch, until
from tests.support.site import Site


class Mixed:
    """Slurm's n1 to n8, of which n1 to n4 can also run the systemd worker `render`."""

    def __init__(self, slurm, machines, ssh):
        self.slurm, self.machines, self.ssh = slurm, machines, ssh

    def site(self, homes, state=None, **render):
        """A new runner's folder. `homes` maps each group to the nodes that it should have."""
        site = Site(scratch("runner"), self.ssh.config)
        site.inventory("head\n[hybrid]\nn[1:4] ansible_become=true\n[compute]\nn[1:8]\n")
        partition = {"driver": "slurm", "controller": "head", "min": 0}
        pools = {
            group: {
                "nodes": nodes,
                "share": "100%",
                "algorithm": "static",
                "split": {group: "rest"},
            }
            for group, nodes in homes.items()
        }
        worker = self.machines.group(nodes="hybrid", **render)
        site.policy(
            {
                "version": 1,
                "nodes": "compute",
                "groups": {"a": partition, "b": partition, "render": worker},
                "pools": pools,
                "guards": {"in_flight": "100%", "max_change": "100%"},
                **({"state": state} if state else {}),
            }
        )
        return site

    def homes(self):
        fences = self.slurm.fences()
        away = {node for node in fences if fences[node].startswith("at-")}
        found = {group: sorted(set(self.slurm.members(group)) - away) for group in "ab"}
        found["render"] = self.machines.members()
        return {group: ",".join(nodes) for group, nodes in found.items() if nodes}

    def check_one_system_each(self):
        for name, machine in self.machines.items():
            if not machine.state("render").startswith("inactive"):
                assert name in self.slurm.fences(), name
                assert self.slurm.state(name).startswith("IDLE"), name
            assert "render killed its job" not in machine.events()

    def check_at_rest(self, homes):
        assert self.homes() == homes
        self.check_one_system_each()
        workers = list(filter(None, homes.get("render", "").split(",")))
        assert self.slurm.fences() == dict.fromkeys(workers, "at-render")
        assert not self.slurm.run("sinfo", "-hR")
        for name in workers:
            assert not self.machines[name].flag("render", "paused").exists()

    def await_drain(self, node):
        until(lambda: node in self.slurm.fences())


@pytest.fixture
def mixed(slurm, systemd, ssh):
    return Mixed(slurm, systemd, ssh)
