"""Real Slurm behind sshd, as the host `head`.

The fixture `slurm` is 22.05, and `each_slurm` runs a test on 22.05, 24.11 and 26.05. Each test
starts with idle nodes n1 to n8 in partitions a (n1-4), b (n5-8) and all, and with no state under
/var/lib/reconcile. The nodes' slurmds run on this machine, so other hosts may share their names.
"""

import functools
import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from reconciler.model.names import expand
from tests.lab.base import CACHE, scratch, sh, until

VERSIONS = ("22.05", "24.11", "26.05")
NODES = [f"n{i}" for i in range(1, 9)]
STATE = Path("/var/lib/reconcile")
LIBRARIES = "usr/lib/x86_64-linux-gnu"
CONFIG = """\
ClusterName=lab
SlurmctldHost={machine}(127.0.0.1)
SlurmctldPort={port}
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
PluginDir={plugins}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1,sched_min_interval=0
DefMemPerCPU=100
SlurmdParameters=config_overrides
ReturnToService=2
MaxJobCount=200000
MaxArraySize=100000
"""
REAL_NODES = (
    "NodeName=n[1-8] NodeAddr=127.0.0.1 NodeHostname={} Port=[{}-{}] CPUs=8 RealMemory=16000"
)
# The controller pings every node that isn't powered down, with a thread each.
POWER_SAVING = """\
SuspendProgram=/bin/true
ResumeProgram=/bin/true
SuspendTime=86400
SuspendExcNodes=n[1-8]
ResumeTimeout=30000
PrivateData=cloud
"""


class Slurm:
    """`folder` is seen by the controller, by jobs and over SSH, under the same path."""

    def __init__(self, ssh, version):
        self.ssh, self.version = ssh, version
        self.folder = scratch("slurm")
        self.conf = self.folder / "slurm.conf"
        self.membership_file = self.folder / "membership.conf"
        self._root = Path("/") if version == VERSIONS[0] else self._mount_root()
        self._port = 17000 + 100 * VERSIONS.index(version)
        self._gates = {}
        self._serial = itertools.count()
        self._pristine = None
        self.env = {"SLURM_CONF": str(self.conf), "PATH": f"{self._clients()}:/usr/bin:/bin"}
        self._start_munge()
        self.sshd = ssh.serve("head", env=self.env)

    def run(self, *command):
        """Run one of Slurm's own tools, and return its output."""
        return sh(*command, env=self.env, cwd=self.folder)

    def update(self, *settings):
        self.run("scontrol", "update", *settings)

    def members(self, partition):
        """The partition's nodes, in Slurm's order."""
        return self.run("sinfo", "-hN", "-p", partition, "-o", "%N").split()

    def state(self, node):
        """Such as `IDLE` or `MIXED+DRAIN`."""
        return self._shown(node, "State").split()[0]

    def reason(self, node):
        return self._shown(node, "Reason").rpartition(" [")[0]

    def drain(self, node, reason):
        """As an administrator would."""
        self.update(f"NodeName={node}", "State=DRAIN", f"Reason={reason}")

    def fences(self):
        """The name of the fence that each node is behind, less its fleet: such as `at-render`."""
        shown = self.run("scontrol", "-o", "show", "reservation")
        found = re.findall(r"^ReservationName=reconcile-\w{8}-(\S+) .*? Nodes=(\S+)", shown, re.M)
        pairs = [(node, name) for name, nodes in found for node in expand(nodes)]
        return {node: " ".join(name for each, name in pairs if each == node) for node, _ in pairs}

    def reserve(self, name, nodes, *settings):
        """As an administrator would: for an hour from now, unless `settings` say otherwise."""
        usual = {"StartTime": "now", "Duration": "60", "Users": "root", "Nodes": nodes}
        chosen = usual | dict(setting.split("=") for setting in settings)
        pairs = (f"{key}={value}" for key, value in chosen.items())
        self.run("scontrol", "create", f"ReservationName={name}", *pairs)

    def submit(self, *options):
        """Submit a job with sbatch's options. It runs until `finish`. Returns its id."""
        gate = self.folder / f"gate.{next(self._serial)}"
        script = f"until [ -e {gate} ]; do sleep 0.2; done"
        job = self.run(
            "sbatch", "--parsable", "-o", "/dev/null", *options, "--wrap", script
        ).strip()
        self._gates[job] = gate
        return job

    def occupy(self, node, *options):
        """Start a job on `node`, by default through `all`, and wait until it runs."""
        job = self.submit("-p", "all", "-w", node, *options)
        self.wait_for(job, "RUNNING")
        return job

    def gate(self, job):
        """The file whose existence ends a job."""
        return self._gates[job]

    def finish(self, job):
        """Let a job end by itself, and check that it succeeds."""
        self.gate(job).touch()
        self.wait_for(job, "COMPLETED")

    def job(self, job, field="State"):
        """One of squeue's fields. An array gives each different value, joined by commas."""
        values = self.run("squeue", "-h", "-t", "all", "-j", job, "-O", f"{field}:").splitlines()
        return ",".join(sorted({value.strip() for value in values}))

    def wait_for(self, job, value, field="State"):
        until(lambda: self.job(job, field) == value)

    def start_node(self, node):
        self._daemon("slurmd", "-N", node)

    def stop_node(self, node):
        self._stop(node)

    def stop_controller(self):
        self._stop("slurmctld")

    def start_controller(self, *options):
        self._daemon("slurmctld", *options)
        until(self._answers)

    def restart_controller(self):
        self.stop_controller()
        self.start_controller()
        self.await_nodes()

    def reconfigure(self):
        self.run("scontrol", "reconfigure")
        until(self._answers)
        self.await_nodes()

    def configure(self, extra="", *, cloud=0, partitions=None, membership=False, node_settings=""):
        """Start afresh, until the test ends, with `extra` lines in slurm.conf.

        `cloud` adds that many powered-down nodes, c00001 and on, to partition a, and turns power
        saving on for them. `partitions` maps names to host lists, in place of a, b and all.
        `membership` has partitions a and b take their nodes from `membership_file`.
        `node_settings` goes on the line of n1 to n8.
        """
        self._shut_down()
        phantoms = f"c[00001-{cloud:05}]"
        first = f"n[1-4],{phantoms}" if cloud else "n[1-4]"
        partitions = partitions or {"a": first, "b": "n[5-8]", "all": "n[1-8]"}
        machine = socket.gethostname().partition(".")[0]
        plugins = self._root / LIBRARIES / "slurm-wlm"
        lines = [
            CONFIG.format(machine=machine, port=self._port, folder=self.folder, plugins=plugins),
            REAL_NODES.format(machine, self._port + 1, self._port + 8) + f" {node_settings}",
        ]
        if cloud:
            lines += [POWER_SAVING, f"NodeName={phantoms} CPUs=64 RealMemory=256000 State=CLOUD"]
        lines.append(extra)
        self.membership_file.unlink(missing_ok=True)
        if membership:
            sets = (f"NodeSet=reconcile_{name} Nodes={partitions[name]}\n" for name in "ab")
            self.membership_file.write_text("".join(sets))
            lines.append(f"Include {self.membership_file}")
            partitions |= {name: f"reconcile_{name}" for name in "ab"}
        lines += [
            f"PartitionName={name} Nodes={nodes} Default={'NO' if i else 'YES'}"
            for i, (name, nodes) in enumerate(partitions.items())
        ]
        self._cold_start("\n".join(lines) + "\n")

    def reset(self):
        self.ssh.register({"head": "127.1.0.1"}, self.sshd.port)
        for left in STATE.iterdir():
            shutil.rmtree(left)
        if (
            not self._pristine
            or self.conf.read_text() != self._pristine
            or not self._pid("slurmctld")
        ):
            self.configure()
            self._pristine = self.conf.read_text()
            return
        self._end_jobs()
        for line in self.run("scontrol", "-o", "show", "reservation").splitlines():
            if line.startswith("ReservationName="):
                self.run("scontrol", "delete", line.partition(" StartTime=")[0])
        for name, nodes in {"a": "n[1-4]", "b": "n[5-8]", "all": "n[1-8]"}.items():
            self.update(f"PartitionName={name}", f"Nodes={nodes}", "State=UP")
        # RESUME also clears DOWN and FAIL, but is an error on a node that is in service.
        if sidelined := self.run(
            "sinfo", "-hN", "-p", "all", "-t", "down,fail", "-o", "%N"
        ).split():
            self.update(f"NodeName={','.join(sidelined)}", "State=RESUME")
        self.update("NodeName=n[1-8]", "State=UNDRAIN")
        self.await_nodes()

    def _shut_down(self):
        """Jobs end first, or they would report to the next controller, which reuses their ids."""
        if self.conf.exists():
            if not self._pid("slurmctld"):
                self.start_controller()
            self._end_jobs()
            self._stop("slurmctld", *NODES, how=signal.SIGKILL)

    def _cold_start(self, text):
        for name in ("state", "spool"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
            (self.folder / name).mkdir()
        self.conf.write_text(text)
        plugin = "cgroup/v1" if self.version == VERSIONS[0] else "disabled"
        (self.folder / "cgroup.conf").write_text(f"CgroupPlugin={plugin}\n")
        self.start_controller("-c")
        for node in NODES:
            (self.folder / "spool" / node).mkdir()
            self.start_node(node)
        self.await_nodes()

    def _end_jobs(self):
        # An array or a heterogeneous job is cancelled whole, by the number before its _ or +.
        if jobs := set(re.findall(r"^\d+", self.run("squeue", "-ha", "-o", "%i"), re.M)):
            self.run("scancel", "-Q", *jobs)
            until(lambda: not self.run("squeue", "-ha"))

    def await_nodes(self):
        def ready():
            shown = self.run("scontrol", "-o", "show", "node", "n[1-8]")
            return "State=UNKNOWN" not in shown and "NOT_RESPONDING" not in shown

        until(ready)

    def _answers(self):
        return not subprocess.run(
            ["scontrol", "ping"], env=self.env, capture_output=True
        ).returncode

    def _shown(self, node, key):
        lines = map(str.strip, self.run("scontrol", "show", "node", node).splitlines())
        return next((line.partition("=")[2] for line in lines if line.startswith(f"{key}=")), "")

    def _daemon(self, name, *options):
        self.run("/usr/sbin/chroot", self._root, f"/usr/sbin/{name}", *options)

    def _pid(self, name):
        """The daemon's process id while it runs."""
        try:
            pid = int((self.folder / f"{name}.pid").read_text())
            os.kill(pid, 0)
        except (OSError, ValueError):
            return None
        return pid

    def _stop(self, *names, how=signal.SIGTERM):
        pids = list(filter(None, map(self._pid, names)))
        for pid in pids:
            os.kill(pid, how)
        until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids))
        for name in names:
            (self.folder / f"{name}.pid").unlink(missing_ok=True)

    def _start_munge(self):
        key = self.folder / "munge.key"
        sh("mungekey", "-c", "-k", key)
        files = [f"--{kind}-file={self.folder}/munge.{kind}" for kind in ("pid", "log", "seed")]
        sh("munged", "-f", "--key-file", key, "-S", self.folder / "munge.sock", *files)

    def _mount_root(self):
        root = CACHE / f"slurm-{self.version}"
        # PluginDir must name one folder both for the daemons inside and the clients outside.
        itself = root / root.relative_to("/")
        itself.mkdir(parents=True, exist_ok=True)
        sh("mount", "--bind", root, itself)
        for shared in ("dev", "proc", "sys", "tmp"):
            sh("mount", "--rbind", f"/{shared}", root / shared)
        return root

    def _clients(self):
        """Clients of another release run through its own loader, as chroot would need root."""
        folder = self.folder / "bin"
        folder.mkdir()
        if self._root != Path("/"):
            libraries = self._root / LIBRARIES
            loader = (
                f"{libraries}/ld-linux-x86-64.so.2 --library-path {libraries}:{libraries}/slurm-wlm"
            )
            for tool in ("sbatch", "scancel", "scontrol", "sinfo", "squeue"):
                (folder / tool).write_text(
                    f'#!/bin/sh\nexec {loader} {self._root}/usr/bin/{tool} "$@"\n'
                )
                (folder / tool).chmod(0o755)
        return folder


@pytest.fixture(scope="session")
def slurm_of(ssh):
    """Gives a version's cluster, as the last test left it."""
    STATE.mkdir(exist_ok=True)
    sh("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", STATE)
    return functools.cache(lambda version: Slurm(ssh, version))


@pytest.fixture
def slurm(slurm_of):
    cluster = slurm_of(VERSIONS[0])
    cluster.reset()
    return cluster


@pytest.fixture(params=VERSIONS)
def each_slurm(slurm_of, request):
    cluster = slurm_of(request.param)
    cluster.reset()
    return cluster
