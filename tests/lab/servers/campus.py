"""Real Slurm as a university sets it up, behind sshd as the host `head`.

The fixture `campus` is 26.05, and `each_campus` runs a test on 24.11 and on 26.05. The nodes and
partitions are in campus.d/slurm.conf. Each test starts with idle nodes, no state under
/var/lib/reconcile, and the reservation `nightly` on m01 and m02, half a day ahead.

u1 and u2 have the account `public`, owner1 has `physics` and owner2 has `chem`. Each may use the
QOS `capped`, which allows a user 4 GPUs.
"""

import fcntl
import functools
import itertools
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from string import Template

import pytest

from tests.lab.base import CACHE, scratch, sh, until
from tests.lab.servers.slurm import STATE, Slurm

VERSIONS = ("24.11", "26.05")
FILES = Path(__file__).with_suffix(".d")
ACCOUNTS = {"u1": "public", "u2": "public", "owner1": "physics", "owner2": "chem"}
NODES = [
    f"{kind}{i:02}"
    for kind, count in {"c": 8, "m": 2, "k": 2, "g": 6}.items()
    for i in range(1, count + 1)
]
PARTITIONS = {
    "batch": "c[01-08]",
    "short": "c[01-08]",
    "debug": "c[01-02]",
    "bigmem": "m[01-02]",
    "gpu": "g[01-02]",
    "physics": "g[03-06]",
    "chem": "k[01-02]",
    "scavenger": "ALL",
}
HOSTS = """\
head reconcile_cluster=campus
[cpu]
c[01:08]
[large]
m[01:02]
[chem_nodes]
k[01:02]
[a100]
g[01:02]
[physics_nodes]
g[03:06]
[compute:children]
cpu
large
chem_nodes
a100
physics_nodes
"""
TOOLS = ("sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue")


class Campus(Slurm):
    """Its daemons and clients run in a root file system of its own, which shares /tmp with us."""

    def __init__(self, ssh, version):
        self.ssh, self.version = ssh, version
        self.folder = scratch("campus")
        self.conf = self.folder / "slurm.conf"
        self.membership_file = self.folder / "reconcile.conf"
        self._root = scratch("root")
        self._port = 18000 + 100 * VERSIONS.index(version)
        self._gates, self._limits = {}, []
        self._serial = itertools.count()
        self.env = {"SLURM_CONF": str(self.conf), "PATH": f"{self.folder}/bin:/usr/bin:/bin"}
        self._lay_out()
        self._start_munge()
        self._start_accounting()
        self.start_controller("-c")
        self._enrol()
        for node in NODES:
            self.start_node(node)
        self.await_nodes()
        self.sshd = ssh.serve("head", env=self.env)

    def run_as(self, user, tool, *arguments):
        account = f"--userspec={user}:{user}"
        return self.run("/usr/sbin/chroot", account, self._root, f"/usr/bin/{tool}", *arguments)

    def submit(self, *options, user="u1"):
        """Submit a job with sbatch's options. It runs until `finish`. Returns its id."""
        gate = (self.folder / f"gate.{next(self._serial)}").open("w")
        fcntl.flock(gate, fcntl.LOCK_EX)
        script = ("-o", "/dev/null", "--wrap", f"flock -s {gate.name} true")
        try:
            job = self.run_as(user, "sbatch", "--parsable", *script, *options).strip()
        except AssertionError:
            gate.close()
            raise
        self._gates[job] = gate
        return job

    def occupy(self, node, *options, user="u1"):
        """Start a job on `node`, by default through `batch`, and wait until it runs."""
        job = self.submit("-w", node, *options, user=user)
        self.wait_for(job, "RUNNING")
        return job

    def release(self, job):
        """Let a job end by itself, now or as soon as it starts."""
        self._gates.pop(job).close()

    def finish(self, job):
        self.release(job)
        self.wait_for(job, "COMPLETED")

    def reserve(self, name, nodes, *settings):
        """As an administrator would, by default for an hour from now on and for u2."""
        defaults = ("StartTime=now", "Duration=60")
        whom = () if any(s.startswith(("Users=", "Accounts=")) for s in settings) else ("Users=u2",)
        wanted = (f"ReservationName={name}", f"Nodes={nodes}", *defaults, *whom, *settings)
        self.run("scontrol", "create", "reservation", *wanted)

    def reservations(self):
        """Each one's fields, by its name."""
        lines = self.run("scontrol", "-o", "show", "reservation").splitlines()
        found = (dict(w.partition("=")[::2] for w in line.split()) for line in lines)
        return {each["ReservationName"]: each for each in found if "ReservationName" in each}

    def limit(self, kind, name, setting):
        """Until the test ends, as in `limit("account", "public", "GrpTRES=cpu=16")`."""
        self._limits.append((kind, name, f"{setting.rpartition('=')[0]}=-1"))
        self._account("modify", kind, name, "set", setting)

    def break_epilog(self, node, broken=True):
        """The node's next job then leaves it drained."""
        self._flag(f"fail.{node}", broken)

    def sicken(self, node, sick=True):
        """Give the health check a fault to find, or mend it, and run the check there at once."""
        self._flag(f"sick.{node}", sick)
        self.run("env", f"SLURMD_NODENAME={node}", self.folder / "health")

    def start_node(self, node):
        (self.folder / "spool" / node).mkdir(exist_ok=True)
        server = ("--conf-server", f"127.0.0.1:{self._port}")
        sh("/usr/sbin/chroot", self._root, "/usr/sbin/slurmd", "-N", node, *server, env={})

    def stop_node(self, node):
        self._stop(node)

    def configure(self, extra="", *, membership=(), edit=lambda text: text):
        """Reconfigure, until the test ends, with `extra` lines and an `edit` of slurm.conf.

        The partitions in `membership` take their nodes from `membership_file`.
        """
        text = self._filled("slurm.conf")
        sets = (f"NodeSet=reconcile_{name} Nodes={PARTITIONS[name]}\n" for name in membership)
        self.membership_file.write_text("".join(sets))
        if membership:
            first = "PartitionName=DEFAULT"
            text = text.replace(first, f"Include {self.membership_file.name}\n{first}")
        for name in membership:
            line = f"PartitionName={name} Nodes="
            text = text.replace(line + PARTITIONS[name], f"{line}reconcile_{name}")
        self.conf.write_text(edit(text) + (f"{extra}\n" if extra else ""))
        self.reconfigure()

    @contextmanager
    def federated(self):
        """Adds the cluster `sibling`, whose nodes are down. Gives its clients' environment."""
        folder = scratch("sibling")
        for name in ("gres.conf", "topology.conf", "cgroup.conf"):
            shutil.copy(self.folder / name, folder)
        (folder / "slurm.conf").write_text(
            self.conf.read_text()
            .replace(str(self.folder), str(folder))
            .replace("ClusterName=campus", "ClusterName=sibling")
            .replace(f"SlurmctldPort={self._port}", f"SlurmctldPort={self._port + 50}")
            .replace(f"Port=[{self._port // 100}", "State=DOWN Port=[190")
            .replace(f"-{self._port // 100}", "-190")
        )
        env = self.env | {"SLURM_CONF": str(folder / "slurm.conf")}
        self._account("add", "cluster", "sibling")
        command = ["/usr/sbin/chroot", self._root, "/usr/sbin/slurmctld", "-D", "-c"]
        with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as controller:
            try:
                self.configure("FederationParameters=fed_display")
                until(
                    lambda: str(self._port + 50) in self.run("sacctmgr", "-nP", "list", "cluster")
                )
                self._account("add", "federation", "both", "Clusters=campus,sibling")
                until(lambda: "sibling" in self.run("scontrol", "show", "federation"))
                yield env
            finally:
                self._end_jobs()
                self._account("delete", "federation", "both")
                controller.terminate()

    def reset(self):
        self.ssh.register({"head": "127.1.0.1"}, self.sshd.port)
        for left in STATE.iterdir():
            shutil.rmtree(left)
        for flag in (*self.folder.glob("fail.*"), *self.folder.glob("sick.*")):
            flag.unlink()
        if not self._pid("slurmctld"):
            self.start_controller()
        for node in NODES:
            if not self._pid(node):
                self.start_node(node)
        self._end_jobs()
        for job in list(self._gates):
            self.release(job)
        while self._limits:
            kind, name, setting = self._limits.pop()
            self._account("modify", kind, name, "set", setting)
        for name in self.reservations():
            self.run("scontrol", "delete", f"ReservationName={name}")
        if self.conf.read_text() != self._filled("slurm.conf"):
            self.configure()
        for name, nodes in PARTITIONS.items():
            self.update(f"PartitionName={name}", f"Nodes={nodes}", "State=UP", "QoS=")
        # RESUME is an error on a node that is in service.
        if out := set(self.run("sinfo", "-hN", "-t", "down,drain,fail", "-o", "%N").split()):
            self.update(f"NodeName={','.join(out)}", "State=RESUME")
        self.reserve("nightly", "m[01-02]", "StartTime=now+12hours", "Flags=DAILY")
        self.await_nodes()

    def await_nodes(self):
        def ready():
            shown = self.run("scontrol", "-o", "show", "node")
            return "State=UNKNOWN" not in shown and "NOT_RESPONDING" not in shown

        until(ready)

    def _end_jobs(self):
        """A heterogeneous job, listed as `12+1`, can only be cancelled whole."""
        listed = self.run("squeue", "-ha", "--local", "-o", "%i").split()
        if jobs := {re.split("[+_]", job)[0] for job in listed}:
            self.run("scancel", "-Q", *jobs)
            until(lambda: not self.run("squeue", "-ha", "--local"))

    def _flag(self, name, raised):
        if raised:
            (self.folder / name).touch()
        else:
            (self.folder / name).unlink(missing_ok=True)

    def _filled(self, name):
        return Template((FILES / name).read_text()).safe_substitute(
            folder=self.folder,
            machine=socket.gethostname().partition(".")[0],
            ports=self._port // 100,
        )

    def _lay_out(self):
        layers = scratch("layers")
        for made in (layers / "upper", layers / "work"):
            made.mkdir(mode=0o755)
        layout = (
            f"lowerdir={CACHE}/slurm-{self.version},upperdir={layers}/upper,workdir={layers}/work"
        )
        sh("mount", "-t", "overlay", "-o", layout, "overlay", self._root)
        sh("mount", "--bind", "/tmp", self._root / "tmp")
        for shared in ("dev", "proc", "sys"):
            sh("mount", "--rbind", f"/{shared}", self._root / shared)
        shutil.copy("/etc/hosts", self._root / "etc")
        (self._root / "etc/resolv.conf").write_text("")
        # A configless slurmd needs munge before it has a configuration to say where that is.
        (self._root / "run/munge").mkdir(exist_ok=True)
        (self._root / "run/munge/munge.socket.2").symlink_to(self.folder / "munge.sock")
        for user in ACCOUNTS:
            sh("/usr/sbin/chroot", self._root, "/usr/sbin/useradd", user)
        for made in ("bin", "state", "spool"):
            (self.folder / made).mkdir()
        for source in FILES.iterdir():
            (self.folder / source.name).write_text(self._filled(source.name))
            shutil.copymode(source, self.folder / source.name)
        (self.folder / "slurmdbd.conf").chmod(0o600)
        for i in range(4):
            sh("mknod", self._root / f"opt/nvidia{i}", "c", "1", "3")
        for tool in TOOLS:
            client = self.folder / "bin" / tool
            client.write_text(
                f'#!/bin/sh\nexec /usr/sbin/chroot {self._root} /usr/bin/{tool} "$@"\n'
            )
            client.chmod(0o755)

    def _start_accounting(self):
        # Temporary files are named by process id, which another lab's database may share.
        folders = (f"--datadir={self.folder}/db", f"--tmpdir={self.folder}")
        database = ("--no-defaults", "--user=root", *folders)
        small = ("--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0")
        sh("mariadb-install-db", *database, *small, "--skip-test-db")
        listening = ("--bind-address=127.0.0.1", f"--port={self._port + 98}")
        files = (f"--socket={self.folder}/db.sock", f"--log-error={self.folder}/db.log")
        self._database = subprocess.Popen(
            ["/usr/sbin/mariadbd", *database, *small, *listening, *files, "--skip-grant-tables"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        until((self.folder / "db.sock").exists)
        self._daemon("slurmdbd")
        asking = ["sacctmgr", "list", "cluster"]
        until(lambda: not subprocess.run(asking, env=self.env, capture_output=True).returncode)
        self._account("add", "cluster", "campus")
        self._account("add", "account", ",".join(sorted(set(ACCOUNTS.values()))))

    def _enrol(self):
        """Only once the controller has run does slurmdbd know what a GPU is."""
        until(lambda: "gpu" in self.run("sacctmgr", "-nP", "list", "tres"))
        self._account("add", "qos", "capped", "MaxTRESPerUser=gres/gpu=4")
        for user, account in ACCOUNTS.items():
            self._account("add", "user", user, f"Account={account}", "QOS=normal,capped")

    def _account(self, *words):
        self.run("sacctmgr", "-i", *words)


@pytest.fixture(scope="session")
def campus_of(ssh, slurm_of):
    """Gives a version's site, as the last test left it. `slurm_of` mounts the state's folder."""
    return functools.cache(lambda version: Campus(ssh, version))


@pytest.fixture
def campus(campus_of):
    cluster = campus_of(VERSIONS[-1])
    cluster.reset()
    return cluster


@pytest.fixture(params=VERSIONS)
def each_campus(campus_of, request):
    cluster = campus_of(request.param)
    cluster.reset()
    return cluster
