"""Patch a busy Slurm cluster, beside an Ansible `serial` playbook of the same width.

    tests/lab/run .venv/bin/python -m benchmarks.maintenance

Every node runs one job at a time from a queue that never empties. Both tools get the same jobs in
the same order, run the same patch task over SSH, and look at Slurm every two seconds. The playbook
drains, waits, patches and resumes. A node's time is lost while it runs no job, from the tool's
start until the last node is patched and back in service. The jobs only sleep.
"""

import argparse
import json
import os
import random
import subprocess
import time
from contextlib import closing
from math import ceil

from tests.lab.base import scratch, until
from tests.lab.servers.rebootable import Rebootable
from tests.lab.servers.slurm import VERSIONS, Slurm
from tests.lab.servers.sshd import Ssh
from tests.support.site import COMMAND, Site

LIMITS_MIN = {1: 0.5, 2: 0.3, 4: 0.2}
"""Each time limit's part of the jobs. A job runs for 40% to 100% of its limit."""
PATCH_S = 5
POLL_S = 2
QUEUED_PER_NODE = 30


def submit(slurm, nodes, seed):
    """Each node's first job is one that is part of the way through, as on a cluster at work."""
    chance, log = random.Random(seed), slurm.folder / "jobs"
    log.write_text("")

    def draw():
        [limit] = chance.choices(list(LIMITS_MIN), LIMITS_MIN.values())
        return limit * 60, limit * 60 * chance.uniform(0.4, 1)

    queue = [draw() for _ in range(nodes * QUEUED_PER_NODE)]
    first = []
    for limit, length in chance.choices(queue, [length for _, length in queue], k=nodes):
        ran = chance.uniform(0, length)
        first.append((limit - ran, length - ran))
    slurm.update("PartitionName=a", "State=DOWN")
    for limit, length in first + queue:
        note = f"echo $SLURMD_NODENAME $(date +%s.%N) {length:.1f} $SLURM_JOB_ID >>{log}"
        options = ("--exclusive", "-o", "/dev/null", "-t", str(ceil(limit / 60)))
        slurm.run("sbatch", *options, "--wrap", f"{note}; sleep {length:.1f}")
    slurm.update("PartitionName=a", "State=UP")
    until(lambda: len(log.read_text().splitlines()) >= nodes)
    return log


def write_site(hosts, width):
    site = Site(scratch("maintenance"), hosts.slurm.ssh.config)
    site.inventory("head\n[compute]\n" + "\n".join(hosts) + "\n")
    patch = {"raw": f"sleep {PATCH_S}; echo patched >>$LAB_FILES/patches"}
    play = {"hosts": "compute", "gather_facts": False}
    node = "{{ inventory_hostname }}"

    def on_head(script):
        return {"raw": script, "delegate_to": "head"}

    serial = [
        on_head(f"scontrol update NodeName={node} State=DRAIN Reason=patch"),
        on_head(f"until sinfo -hn {node} -o %T | grep -q drained; do sleep {POLL_S}; done"),
        patch,
        on_head(f"scontrol update NodeName={node} State=RESUME"),
    ]
    site.write("patch.yml", json.dumps([play | {"tasks": [patch]}]))
    site.write("serial.yml", json.dumps([play | {"serial": width, "tasks": serial}]))
    site.policy(
        {
            "version": 1,
            "nodes": "compute",
            "groups": {"a": {"driver": "slurm", "controller": "head"}},
            "pools": {"main": {"share": "100%", "algorithm": "static", "split": {"a": "rest"}}},
            "guards": {"in_flight": width},
            "state": {"path": str(site.folder / "state")},
            "maintenance": [
                {"name": "patch", "steps": [{"ansible": "patch.yml"}], "at_once": width}
            ],
        }
    )
    return site


def with_reconcile(site, hosts, width):
    with site.start(
        "--yes", "--watch", f"{POLL_S}s", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as loop:
        try:
            while (fenced := hosts.slurm.fences()) or not all(
                h.lines("patches") for h in hosts.values()
            ):
                assert loop.poll() is None and len(fenced) <= width, fenced
                time.sleep(0.5)
        finally:
            loop.terminate()


def with_ansible(site, hosts, width):
    command = [COMMAND.with_name("ansible-playbook"), "-i", "hosts.ini", "serial.yml"]
    command += [f"--forks={width}", f"--ssh-common-args=-F {site.ssh_config}"]
    # By default its shared connections are in the home folder, where another lab would find them.
    env = os.environ | {"ANSIBLE_SSH_CONTROL_PATH_DIR": str(scratch("cp"))}
    done = subprocess.run(
        command, cwd=site.folder, env=env, stdin=subprocess.DEVNULL, capture_output=True
    )
    assert done.returncode == 0, done


TOOLS = {"reconcile": with_reconcile, "ansible": with_ansible}


def measure(slurm, tool, nodes, width, seed):
    with closing(Rebootable(slurm, nodes)) as hosts:
        site = write_site(hosts, width)
        log = submit(slurm, nodes, seed)
        began = time.time()
        TOOLS[tool](site, hosts, width)
        ended = time.time()
        assert all(host.lines("patches") == ["patched"] for host in hosts.values())
        assert slurm.run("squeue", "-h", "-t", "PENDING"), "the queue ran dry"
        assert not slurm.run("squeue", "-h", "-t", "FAILED,NODE_FAIL,CANCELLED")
        jobs = [line.split() for line in log.read_text().splitlines()]
    assert len({job[3] for job in jobs}) == len(jobs), "a job ran twice"
    spans = ((float(start), float(start) + float(length)) for _, start, length, _ in jobs)
    worked = sum(max(0, min(end, ended) - max(start, began)) for start, end in spans)
    return ended - began, nodes * (ended - began) - worked


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=20)
    parser.add_argument("--width", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    asked = parser.parse_args()
    slurm = Slurm(Ssh(), VERSIONS[0])
    for tool in asked.tools:
        took, lost = measure(slurm, tool, asked.nodes, asked.width, asked.seed)
        print(f"{tool:10} finished in {took:6.0f} s, and lost {lost:6.0f} node-seconds", flush=True)


if __name__ == "__main__":
    main()
