"""Move 2,000 of 10,000 nodes on a real Slurm controller, beside Ansible handed the answer.

    tests/lab/run .venv/bin/python -m benchmarks.slurm_bulk

reconcile reads the inventory, takes the lock, observes, plans, writes, reads back and journals.
The playbook is given the folded lists, and runs scontrol's two bulk updates in one `raw` task.
It runs with the site's inventory, as reconcile does, and with one that holds only the controller.
Times are medians of whole runs, start-up included. The tools take turns, and each run is checked.
"""

import argparse
import compileall
import json
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

import reconciler
from tests.lab.base import scratch
from tests.lab.servers.slurm import VERSIONS, Slurm
from tests.lab.servers.sshd import Ssh
from tests.support.site import COMMAND, Site
from tests.support.slurm import partitions


class Job:
    def __init__(self, slurm, nodes, moved):
        self.slurm, self.nodes, self.moved = slurm, nodes, moved
        self.site = Site(scratch("bulk"))
        self.everyone = f"c[00001-{nodes:05}]"
        slurm.configure(cloud=nodes)
        self.site.write("controller.ini", "[controllers]\nhead\n")
        self.site.write("hosts.ini", f"[controllers]\nhead\n[compute]\nc[00001:{nodes:05}]\n")
        state = {"state": {"path": str(self.site.folder / "state")}}
        self.site.policy(partitions({"a": "rest", "b": moved}) | state)

    def reset(self):
        self.slurm.update("PartitionName=a", f"Nodes=n[1-4],{self.everyone}")
        self.slurm.update("PartitionName=b", "Nodes=n[5-8]")
        shutil.rmtree(self.site.folder / "state", ignore_errors=True)

    def is_done(self):
        shown = self.slurm.run("scontrol", "-o", "show", "node", self.everyone)
        found = [shown.count(f" Partitions={name} ") for name in "ab"]
        return found == [self.nodes - self.moved, self.moved]

    def reconcile(self):
        ssh = ["--ssh-config", self.slurm.ssh.config]
        return [COMMAND, *ssh, "-i", "hosts.ini", "-p", "policy.yaml", "--yes"]

    def ansible(self, inventory):
        leaving, staying = f"c[00001-{self.moved:05}]", f"c[{self.moved + 1:05}-{self.nodes:05}]"
        updates = {"b": f"n[5-8],{leaving}", "a": f"n[1-4],{staying}"}
        script = " && ".join(
            f"scontrol update PartitionName={name} 'Nodes={nodes}'"
            for name, nodes in updates.items()
        )
        play = {"hosts": "head", "gather_facts": False, "tasks": [{"raw": script}]}
        self.site.write("move.yaml", json.dumps([play]))
        self.site.write(
            "ansible.cfg",
            "[defaults]\ninternal_poll_interval = 0.001\n[ssh_connection]\npipelining = true\n"
            f"usetty = false\nssh_args = -F {self.slurm.ssh.config}\n",
        )
        return [COMMAND.with_name("ansible-playbook"), "-i", inventory, "move.yaml"]


def measure(job, command):
    job.reset()
    start = time.perf_counter()
    done = subprocess.run(
        command, cwd=job.site.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    taken = time.perf_counter() - start
    assert done.returncode == 0 and job.is_done(), f"{command}:\n{done.stdout}\n{done.stderr}"
    return taken


def compare(job, repeats):
    tools = {
        "reconcile": job.reconcile(),
        "ansible, the site's inventory": job.ansible("hosts.ini"),
        "ansible, the controller only": job.ansible("controller.ini"),
    }
    rounds = [[measure(job, command) for command in tools.values()] for _ in range(repeats)]
    medians = [median(times) for times in zip(*rounds, strict=True)]
    title = f"{job.moved:,} of {job.nodes:,} nodes, Slurm {job.slurm.version}"
    print(f"\n| {title} | Time | ÷ reconcile |\n|---|--:|--:|")
    for tool, taken in zip(tools, medians, strict=True):
        print(f"| {tool} | {taken:.2f} s | {taken / medians[0]:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--moved", type=int, default=2_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--slurm", nargs="+", choices=VERSIONS, default=VERSIONS)
    asked = parser.parse_args()

    # As pip has done for Ansible.
    compileall.compile_dir(Path(reconciler.__file__).parent, quiet=1)
    ssh = Ssh()
    for version in asked.slurm:
        slurm = Slurm(ssh, version)
        compare(Job(slurm, asked.nodes, asked.moved), asked.repeats)
        slurm.stop_controller()


if __name__ == "__main__":
    main()
