import pytest

from tests.support.switches import Switches


@pytest.fixture
def switches(tmp_path):
    return Switches(tmp_path)


@pytest.fixture
def simulated(site):
    """Four nodes in `batch`, of which n1 is busy for an hour, and a policy that wants them all."""

    def split(batch, render, **more):
        groups = {
            "batch": {"driver": "slurm", "controller": "head", "min": 0},
            "render": {
                "driver": "systemd",
                "unit": "r",
                "drain": "d",
                "undrain": "u",
                "busy": "b",
                "drained": "none",
            },
        }
        shares = {"batch": batch, "render": render}
        pools = {"main": {"share": "100%", "algorithm": "static", "split": shares}}
        site.policy({"version": 1, "nodes": "fleet", "groups": groups, "pools": pools, **more})

    site.inventory("""
        head
        [fleet]
        n1 simulated_busy=1h
        n[2:4]
        [fleet:vars]
        simulated_group=batch
        [all:vars]
        ansible_connection=simulated
    """)
    site.split = split
    split(4, 0)
    return site
