"""A site for the lab's Slurm, and its driver with no SSH in between."""

import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from reconciler.drivers.interface import Context, Fences
from reconciler.drivers.slurm.driver import drivers
from reconciler.drivers.slurm.spec import SlurmSpec
from reconciler.model.fleet import Host, Node
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.remote.commands import Result

NODES = tuple(f"n{i}" for i in range(1, 9))
HOSTS = "[controllers]\nhead reconcile_cluster=lab\n[compute]\nn[1:8]\n"
RECORDED = Path(__file__).parents[1] / "drivers/slurm/recorded"
ASKED = """
case "$*" in
  +%s*) asked=clock ;;
  *PENDING*) asked=queue ;;
  *SUSPENDED*) asked=suspended ;;
  *) for asked; do :; done ;;
esac"""
"""Shell that names the recording of a call to scontrol, squeue or date."""

_JOBS = """running_array wide throttled strided held dependent tasks spread_gpus constrained
task_gpus tomorrow soon due exclusive all_memory pinned unmanaged"""
SCENE = {name: str(6 + i if i else 4) for i, name in enumerate(_JOBS.split())}
"""The ids of the recorded jobs."""


@dataclass
class Shells:
    """Runs each host's commands on this machine, in its environment. None is unreachable."""

    environments: dict
    folders: dict = field(default_factory=dict)
    user: str | None = None

    def run(self, commands):
        return list(map(self._run, commands))

    def _run(self, command):
        env = self.environments[command.host]
        if env is None:
            return Result(command, None, fault="unreachable", cause="no route")
        done = subprocess.run(
            ["/bin/sh", "-c", command.script],
            input=command.stdin,
            env=env,
            user=self.user,
            cwd=self.folders.get(command.host),
            capture_output=True,
        )
        return Result(command, done.returncode, done.stdout, done.stderr)


def slurm_driver(
    env,
    nodes=NODES,
    partitions="ab",
    file=None,
    cluster=None,
    backup=False,
    outside=(),
    requeue="",
    fences=None,
):
    """Each group is named after its partition. `backup` is a second controller's environment.

    `outside` names further hosts of the inventory, which are not in the fleet.
    """
    shells = Shells({"head": env} | ({} if backup is False else {"backup": backup}))
    fleet = {n.name: n for n in (Node(n) if isinstance(n, str) else n for n in nodes)}
    hosts = {name: Host(name, cluster=cluster) for name in shells.environments}
    groups = [
        Group(
            name,
            SlurmSpec(tuple(hosts), name, file and str(file)),
            frozenset(fleet),
            requeue=name in requeue,
        )
        for name in partitions
    ]
    hosts |= {name: Host(name) for name in outside}
    (driver,) = drivers(groups, Context(shells, fleet, hosts, fences=fences or Fences()))
    return driver


def observe(driver, queue=True):
    nodes = list(driver.context.fleet)
    answers = driver.context.runner.run(driver.probes(nodes, queue=queue))
    return driver.observe(nodes, answers, queue=queue)


def moves(nodes, source, destination, cause="split"):
    return [Move(node, source, destination, cause, "a test") for node in nodes.split()]


def looked(slurm, env=None, **settings):
    """A driver of the lab's cluster that has read it once."""
    driver = slurm_driver(env or slurm.env, **settings)
    assert not observe(driver).problems
    return driver


def intercepting(slurm, folder, script):
    """An environment in which `script` runs in place of scontrol. $real is the real one."""
    real = shutil.which("scontrol", path=slurm.env["PATH"])
    return with_tools(slurm.env, folder, scontrol=f'real={real}\n{script}\nexec $real "$@"')


def errors(sightings):
    return {name: seen.error for name, seen in sightings.items() if seen.error}


def with_tools(env, folder, **scripts):
    """`env`, with these shell scripts first on its PATH."""
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return env | {"PATH": f"{folder}:{env['PATH']}"}


def replaying(version, folder, **edits):
    """An environment whose tools print the recordings. Each of `edits` changes one, as text."""
    shutil.copytree(RECORDED / version, folder, dirs_exist_ok=True)
    for name, edit in edits.items():
        path = folder / f"{name}.txt"
        path.write_text(edit(path.read_text(errors="replace")))
    replay = f'{ASKED}\nexec cat "{folder}/$asked.txt"'
    account = 'if [ "$1" = -u ]; then echo "${UID_IS:-0}"; else echo "${USER_IS:-root}"; fi'
    tools = dict.fromkeys(("scontrol", "squeue", "date"), replay)
    return with_tools({"PATH": os.environ["PATH"]}, folder, id=account, **tools)


def partitions(split, **settings):
    """A policy for HOSTS, with `settings` in both groups. With no split it follows the queues."""
    group = {"driver": "slurm", "controller": "controllers", **settings}
    pool = {"algorithm": "static", "split": split} if split else {"algorithm": "deadline"}
    return {
        "version": 1,
        "nodes": "compute",
        "groups": {name: dict(group) for name in "ab"},
        "pools": {"main": {"share": "100%", **pool}},
    }
