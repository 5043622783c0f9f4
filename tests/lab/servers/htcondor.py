"""A real HTCondor pool behind sshd, as the host `cm`.

Each test starts with n1 to n3 as idle members, set up as the manual says. Each is one
partitionable slot of 8 CPUs, and n3 has two GPUs. The pool calls them n1.lab and so on.
"""

import itertools
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.lab.base import CACHE, scratch, sh, until
from tests.support.site import ROOT

NODES = ("n1", "n2", "n3")
SET_UP = re.search(r"```ini\n(.*?)```", (ROOT / "docs/drivers/htcondor.md").read_text(), re.S)[1]
GPUS = "MACHINE_RESOURCE_INVENTORY_GPUs = /bin/cat /etc/condor/gpus\n"


class HTCondor:
    def __init__(self, ssh):
        self.folder = scratch("htcondor")
        self.root = self._mount_root()
        self.env = {"PATH": f"{self._clients()}:/usr/bin:/bin"}
        self._serial, self._gates, self._daemons = itertools.count(), {}, {}
        self._altered = set()
        for host in ("cm", *NODES):
            folders = ("", "log", "spool", "execute", "run", "lock")
            self._inside("install", "-d", "-o", "condor", *(f"/lab/{host}/{f}" for f in folders))
            for name in ("config.d", "persistent"):
                (self.root / "lab" / host / name).mkdir()
        for daemon in ("collector", "negotiator", "schedd"):
            self.start("cm", daemon)
        for node in NODES:
            self._write_config(node, SET_UP)
            self.start(node)
        until(lambda: all(map(self.ask, NODES)) and self._try("condor_q") is not None)
        ssh.serve("cm", env=self.env)

    def run(self, *command):
        return sh(*command, env=self.env)

    def ask(self, node, expression="Name"):
        """What the startd itself says of its partitionable slot. Empty if it is silent."""
        slot = ("-direct", f"{node}.lab", "-constraint", "PartitionableSlot")
        return (self._try("condor_status", *slot, "-af", expression) or "").strip()

    def is_open(self, node):
        return {"true": True, "false": False}[self.ask(node, "Start =?= true")]

    def set_mark(self, node, mark):
        setting, address = f'ReconcileMark = "{mark}"', self.ask(node, "MyAddress")
        self.run("condor_config_val", "-address", address, "-startd", "-set", setting)
        self.run("condor_reconfig", "-addr", address)
        self.await_listed(node, f'ReconcileMark == "{mark}"')

    def await_listed(self, node, condition):
        """Until the collector has it too."""
        wanted = f'Machine == "{node}.lab" && {condition}'
        until(lambda: self._try("condor_status", "-constraint", wanted, "-af", "Name"))

    def drain(self, node, reason, *options):
        """As an administrator would."""
        self.run("condor_drain", "-reason", reason, *options, f"{node}.lab")
        self.await_listed(node, "Draining")

    def submit(self, *lines, count=1):
        """A job that runs until `finish`. Returns its cluster's number."""
        gate = f"/home/user/gate.{next(self._serial)}"
        script = f"until test -e {gate}; do sleep 0.3; done"
        usual = ["executable=/bin/sh", f"arguments=\"-c '{script}'\"", "should_transfer_files=no"]
        text = "\n".join([*usual, f"log={gate}.log", *lines, f"queue {count}\n"])
        command = ("env", "-C", "/home/user", "condor_submit", "-terse")
        said = sh("/usr/sbin/chroot", "--userspec=user:user", self.root, *command, input=text)
        job = said.partition(".")[0]
        self._gates[job] = self.root / gate.lstrip("/")
        return job

    def occupy(self, node, *lines):
        job = self.submit(f'requirements=Machine=="{node}.lab"', *lines)
        self.await_start(job)
        self.await_listed(node, 'Activity == "Busy"')
        return job

    def events(self, job):
        return Path(f"{self._gates[job]}.log").read_text()

    def await_start(self, job):
        """Returns its node."""
        return until(lambda: re.search(r"Job executing.*alias=(\w+)", self.events(job)))[1]

    def was_evicted(self, job):
        return bool(re.search("evicted|disconnected|exception", self.events(job)))

    def finish(self, job):
        """Let a job end by itself, and check that it ran once and undisturbed."""
        self._gates[job].touch()
        until(lambda: "Normal termination (return value 0)" in self.events(job))
        assert not self.was_evicted(job), self.events(job)

    def start(self, host, daemon="startd"):
        command = ["/usr/sbin/chroot", self.root, f"condor_{daemon}", "-f"]
        command += ["-p", "9618"] if daemon == "collector" else []
        env = {"NODE": host, "PATH": "/usr/sbin:/usr/bin"}
        self._daemons[host, daemon] = subprocess.Popen(command, env=env, start_new_session=True)

    def kill(self, host, daemon="startd"):
        """As a power cut would. The collector keeps what it last heard."""
        process = self._daemons.pop((host, daemon))
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def reboot(self, node, *, config=None, wipe=False):
        """`config` takes the place of the manual's until the test ends. `wipe` loses the mark."""
        before = self.ask(node, "MyAddress")
        self.kill(node)
        if wipe:
            for file in (self.root / "lab" / node / "persistent").iterdir():
                file.unlink()
        self._write_config(node, SET_UP if config is None else config)
        (self._altered.discard if config is None else self._altered.add)(node)
        self.start(node)
        until(lambda: self.ask(node, "MyAddress") not in ("", before))

    def reset(self):
        for host, daemon in [("cm", "schedd"), *((node, "startd") for node in NODES)]:
            if (host, daemon) not in self._daemons:
                self.start(host, daemon)
        until(lambda: self._try("condor_q", "-name", "cm.lab") is not None)
        self._try("condor_rm", "-all")
        # A job whose claim was refused would stay until its shadow gave up.
        self._try("condor_rm", "-all", "-forcex")
        until(lambda: not self.run("condor_q", "-allusers", "-af", "ClusterId"))
        for node in NODES:
            if node in self._altered:
                self.reboot(node)
            state = until(lambda n=node: self.ask(n, 'strcat(ReconcileMark, Draining ?: "")'))
            if state.endswith("true"):
                self.run("condor_drain", "-cancel", f"{node}.lab")
            if state.removesuffix("true") != "in":
                self.set_mark(node, "in")
        ready = "PartitionableSlot && Start && NumDynamicSlots == 0 && Draining =!= true"
        wanted = ["true"] * len(NODES)
        until(lambda: self.run("condor_status", "-af", ready).split() == wanted)

    def _try(self, *command):
        done = subprocess.run(command, env=self.env, capture_output=True, text=True)
        return None if done.returncode else done.stdout

    def _inside(self, *command):
        sh("/usr/sbin/chroot", self.root, *command)

    def _write_config(self, node, text):
        file = self.root / "lab" / node / "config.d/99-reconcile"
        file.write_text((GPUS if node == "n3" else "") + text)

    def _mount_root(self):
        root, upper, work = (self.folder / name for name in ("root", "upper", "work"))
        for folder in (root, upper, work):
            folder.mkdir()
        layers = f"lowerdir={CACHE / 'htcondor'},upperdir={upper},workdir={work}"
        sh("mount", "-t", "overlay", "none", "-o", layers, root)
        for shared in ("dev", "proc"):
            sh("mount", "--rbind", f"/{shared}", root / shared)
        # Its tools call a host unknown unless it resolves to a name with a dot.
        hosts = "".join(f"10.77.0.1 {host}.lab {host}\n" for host in ("cm", *NODES))
        (root / "etc/hosts").write_text(f"127.0.0.1 localhost\n{hosts}")
        (root / "etc/resolv.conf").write_text("")
        shutil.copytree(Path(__file__).with_suffix(".d"), root / "etc/condor", dirs_exist_ok=True)
        sh("/usr/sbin/chroot", root, "useradd", "-m", "user")
        return root

    def _clients(self):
        folder = self.folder / "bin"
        folder.mkdir()
        for tool in self.root.glob("usr/*bin/condor_*"):
            inside = Path("/", tool.relative_to(self.root))
            (folder / tool.name).write_text(
                f'#!/bin/sh\nexec /usr/sbin/chroot {self.root} {inside} "$@"\n'
            )
            (folder / tool.name).chmod(0o755)
        return folder


@pytest.fixture(scope="session")
def htcondor_pool(ssh):
    return HTCondor(ssh)


@pytest.fixture
def htcondor(htcondor_pool):
    htcondor_pool.reset()
    return htcondor_pool
