"""Hosts n1 to n4, each with a real systemd, sshd and sudo, under systemd-nspawn.

The account is `deploy`, so an inventory needs ansible_become=true. The hosts have two workers,
`render` and `encode`, which each test finds stopped and disabled. `group(NAME)` is a policy's group
for one. A worker notes what happens to it, and to its work, in `events`.
"""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.lab.base import CACHE, LAB, scratch, sh, until

NODES = ("n1", "n2", "n3", "n4")
WORKERS = ("render", "encode")
UNIT = """\
[Service]
User=deploy
EnvironmentFile=-/etc/workers/{name}.env
ExecStart=/usr/local/bin/workerctl {name} serve
KillMode=mixed
Restart=on-failure
[Install]
WantedBy=multi-user.target
"""
# A test steers a worker through the files in its folder.
WORKERCTL = """\
#!/bin/sh
name=$1
cd "/var/lib/workers/$name" || exit 3
note() { echo "$name $1" >>../events; }
leave() {
  while [ -e slow-stop ]; do sleep 0.2; done
  if [ -e job ]; then note "killed its job"; rm job; fi
  note stopped
  exit 0
}
[ ! -e "broken-$2" ] || { echo "$2 is broken" >&2; exit 3; }
case $2 in
  serve) trap leave TERM; note "started${GREETING:+ $GREETING}"; sleep infinity & wait ;;
  pause) [ -e paused ] || note paused; touch paused ;;
  resume) [ ! -e paused ] || note resumed; rm -f paused ;;
  is-busy) test -e job ;;
esac
"""
# nspawn boots in its caller's cgroup, so each host needs its own wherever systemd tracks processes.
HIERARCHIES = [
    folder
    for folder in map(Path, ("/sys/fs/cgroup", "/sys/fs/cgroup/systemd", "/sys/fs/cgroup/unified"))
    if (folder / "cgroup.procs").exists()
]
BOOT = """\
exec </dev/null >console 2>&1
for group in {cgroups}; do mkdir -p $group; echo $$ >$group/cgroup.procs; done
mkdir -p /run/systemd
mount -t tmpfs tmpfs /run/systemd
mount -t overlay overlay -o lowerdir={base},upperdir=upper,workdir=work root
exec systemd-nspawn -q -b -D root -M {name} --register=no --keep-unit --console=passive \
  --resolv-conf=off --link-journal=no --network-namespace-path=/run/netns/{name} \
  --bind $PWD/workers:/var/lib/workers
"""


class Machine:
    def __init__(self, ssh, name, address):
        self.name, self._ssh = name, ssh
        self.folder = scratch(name)
        self._installed = []
        self._cgroups = [hierarchy / f"{LAB.name}-{name}" for hierarchy in HIERARCHIES]
        for part in ("upper", "work", "root", "workers"):
            (self.folder / part).mkdir()
        self._install()
        self._connect(address)
        self.boot()

    @property
    def host(self):
        """testinfra's view, as `deploy`."""
        return self._ssh.host(self.name)

    def run(self, script):
        """Run a script as root, from outside SSH."""
        return sh("nsenter", "-t", self._init(), "-a", "sh", "-ec", script)

    def state(self, worker):
        """Such as `active enabled` or `inactive disabled`."""
        shown = self.run(f"systemctl show --value -p ActiveState,UnitFileState {worker}")
        return " ".join(shown.split())

    def join(self, worker):
        """Make it a member, as an administrator would."""
        self.run(f"systemctl enable --now {worker}")
        until(lambda: any(event.startswith(f"{worker} started") for event in self.events()))

    def drop_in(self, worker, text):
        """Add settings to its unit."""
        self.run(
            f"cd /etc/systemd/system; mkdir -p {worker}.service.d; cd {worker}.service.d;"
            f"printf '[Service]\\n{text}\\n' >test.conf; systemctl daemon-reload"
        )

    def install(self, unit, text):
        """Add another unit, which is gone by the next test."""
        text += "\n[Install]\nWantedBy=multi-user.target\n"
        self.run(f"printf %s {shlex.quote(text)} >/etc/systemd/system/{unit}")
        self._installed.append(unit)

    def flag(self, worker, name):
        """The file `job`, `paused`, `slow-stop`, or `broken-` and serve, pause, resume, is-busy."""
        return self.folder / "workers" / worker / name

    def events(self):
        return (self.folder / "workers/events").read_text().splitlines()

    def boot(self):
        cgroups = " ".join(map(str, self._cgroups))
        script = BOOT.format(cgroups=cgroups, base=CACHE / "systemd", name=self.name)
        self._process = subprocess.Popen(["unshare", "-m", "sh", "-ec", script], cwd=self.folder)

    def await_boot(self):
        def booted():
            assert self._process.poll() is None, (self.folder / "console").read_text()
            return self._over_ssh("systemctl is-system-running --wait") in ("running", "degraded")

        until(booted, timeout=180)

    def _over_ssh(self, command):
        login = ["ssh", "-F", self._ssh.config, "-o", "BatchMode=yes", self.name, command]
        return subprocess.run(login, capture_output=True, text=True).stdout.strip()

    def power_off(self):
        if self._process.poll() is None:
            os.kill(self._init(), signal.SIGKILL)
            self._process.wait()
        for cgroup in self._cgroups:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                Path(folder).rmdir()

    def reboot(self):
        self.power_off()
        self.boot()
        self.await_boot()

    def reset(self):
        if self._process.poll() is not None:
            self.reboot()
        units = " ".join(WORKERS)
        self._clear_flags()
        while self._installed:
            unit = self._installed.pop()
            self.run(f"systemctl disable --now {unit}; rm -f /etc/systemd/system/{unit}")
        self.run(
            "rm -f /usr/local/bin/systemctl;"
            f"systemctl stop {units} 'w@*'; systemctl reset-failed; cd /etc/systemd/system;"
            "rm -f w@.service *.wants/w@*;"
            f"for u in {units}; do rm -rf $u.service* *.wants/$u.service; done;"
            "rm -rf /etc/workers; systemctl daemon-reload"
        )
        self._clear_flags()

    def _clear_flags(self):
        workers = self.folder / "workers"
        for worker in WORKERS:
            (workers / worker).mkdir(exist_ok=True)
            (workers / worker).chmod(0o777)
            for flag in (workers / worker).iterdir():
                flag.unlink(missing_ok=True)
        (workers / "events").write_text("")
        (workers / "events").chmod(0o666)

    def _init(self):
        pid = self._process.pid
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])

    def _install(self):
        files = {
            "etc/hostname": self.name,
            "etc/hosts": f"127.0.0.1 localhost {self.name}\n",
            "etc/fstab": "",
            "etc/sudoers.d/deploy": "deploy ALL=(ALL) NOPASSWD: ALL\n",
            "etc/ssh/authorized_keys": self._ssh.key.with_suffix(".pub").read_text(),
            "etc/ssh/sshd_config.d/lab.conf": (
                "HostKey /etc/ssh/lab\nAuthorizedKeysFile /etc/ssh/authorized_keys\n"
            ),
            "usr/local/bin/workerctl": WORKERCTL,
            **{f"usr/lib/systemd/system/{w}.service": UNIT.format(name=w) for w in WORKERS},
        }
        upper = self.folder / "upper"
        for path, text in files.items():
            (upper / path).parent.mkdir(parents=True, exist_ok=True)
            (upper / path).write_text(text)
        (upper / "usr/local/bin/workerctl").chmod(0o755)
        shutil.copy(self._ssh.host_key, upper / "etc/ssh/lab")
        self._clear_flags()

    def _connect(self, address):
        name = self.name
        sh("ip", "netns", "add", name)
        sh("ip", "link", "add", name, "type", "veth", "peer", "name", "lan0", "netns", name)
        sh("ip", "link", "set", name, "master", "lab0", "up")
        sh("ip", "-n", name, "addr", "add", f"{address}/24", "dev", "lan0")
        sh("ip", "-n", name, "link", "set", "lan0", "up")


class Machines(dict):
    """Each `Machine`, by name."""

    @staticmethod
    def group(worker="render", **settings):
        hooks = {"drain": "pause", "undrain": "resume", "busy": "is-busy"}
        commands = {hook: f"workerctl {worker} {verb}" for hook, verb in hooks.items()}
        commands["drained"] = "none"
        return {"driver": "systemd", "unit": f"{worker}.service", **commands, **settings}

    def members(self, worker="render"):
        return [name for name, each in self.items() if each.state(worker) == "active enabled"]


@pytest.fixture(scope="session")
def booted_machines(ssh):
    addresses = {name: f"10.77.0.{11 + i}" for i, name in enumerate(NODES)}
    ssh.register(addresses, user="deploy")
    with contextlib.ExitStack() as running:
        machines = Machines()
        for name, address in addresses.items():
            machines[name] = Machine(ssh, name, address)
            running.callback(machines[name].power_off)
        for machine in machines.values():
            machine.await_boot()
        yield machines, addresses


@pytest.fixture
def systemd(booted_machines, ssh):
    machines, addresses = booted_machines
    ssh.register(addresses, user="deploy")
    for machine in machines.values():
        machine.reset()
    return machines
