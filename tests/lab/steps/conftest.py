import pytest

from tests.lab.base import scratch
from tests.support.site import Site

PLAYBOOK = """\
- hosts: all
  gather_facts: false
  tasks:
    - raw: >-
        echo playbook {{ reconcile_from }} {{ reconcile_to }} {{ ansible_play_hosts | length }}
        >>$LAB_FILES/steps; test ! -e $LAB_FILES/quirk || . $LAB_FILES/quirk
"""
DEPLOY = """\
from pyinfra import host, inventory
from pyinfra.operations import server

told = f"{host.data.reconcile_from} {host.data.reconcile_to} {len(inventory)}"
server.shell(f"echo deploy {told} >>$LAB_FILES/steps")
server.shell("test ! -e $LAB_FILES/quirk || . $LAB_FILES/quirk")
"""


@pytest.fixture
def runner(ssh):
    """Makes a new folder, with a playbook and a deploy that note their runs in `steps`.

    Both then run the host's file `quirk`, if it has one.
    """

    def make(hosts, groups, split, variables="", **sections):
        site = Site(scratch("runner"), ssh.config)
        site.inventory("\n".join(["head", "kube", "[compute]", *hosts, "[all:vars]", variables]))
        site.write("steps/play.yml", PLAYBOOK)
        site.write("steps/deploy.py", DEPLOY)
        site.policy(
            {
                "version": 1,
                "nodes": "compute",
                "groups": groups,
                "pools": {"main": {"share": "100%", "algorithm": "static", "split": split}},
                "guards": {"in_flight": "100%", "max_change": "100%"},
                **sections,
            }
        )
        return site

    return make
