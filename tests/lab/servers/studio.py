"""The studio: no Slurm, a render queue on Celery and Redis, and 30 desks.

head        keeps the state. `pass_time` moves its clock, which is the one that a run goes by.
b1 to b4    blades, whose worker is a real Celery
d01 to d26  Linux desks behind one sshd. Their worker is files: `desks.flag(NAME, FACT)`.
ws1         a Linux desk with a real systemd and logind
w1 to w3    Windows desks. They share one Wine, so only w1 is ever awake.

A sleeping desk drops every packet. Each test of `desks` finds a third of them asleep.
"""

import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.lab.base import CACHE, scratch, sh, until
from tests.lab.servers.systemd import Machine

FILES = Path(__file__).with_suffix(".d")
BLADES = ("b1", "b2", "b3", "b4")
LINUX_DESKS = tuple(f"d{number:02}" for number in range(1, 27))
ASLEEP = (*LINUX_DESKS[18:], "w2", "w3")
QUEUE_LENGTH = (
    """redis-cli eval "return redis.call('llen', 'celery') + redis.call('hlen', 'unacked')" 0"""
)


class Head:
    def __init__(self, ssh):
        folder = scratch("head")
        self._ahead, self._date = 0, folder / "date"
        self.pass_time(0)
        ssh.serve("head", env={"PATH": f"{folder}:/usr/bin:/bin"})

    def pass_time(self, seconds):
        self._ahead += seconds
        self._date.write_text(f'#!/bin/sh\nexec /bin/date -d "+{self._ahead} seconds" "$@"\n')
        self._date.chmod(0o755)

    @property
    def time(self):
        return time.time() + self._ahead


class Farm:
    """Redis, and the blades."""

    def __init__(self, ssh):
        self.folder = scratch("farm")
        shutil.copy(FILES / "frames.py", self.folder)
        command = ["redis-server", "--bind", "127.0.0.1", "--save", "", "--logfile", "redis.log"]
        self.server = subprocess.Popen(command, cwd=self.folder)
        until(lambda: subprocess.run(["redis-cli", "ping"], capture_output=True).returncode == 0)
        ssh.serve(*BLADES, env={"HOME": self.folder, "C_FORCE_ROOT": "1", "PYTHONUNBUFFERED": "1"})

    def group(self, **settings):
        """Celery finishes its tasks on SIGTERM, and then removes its pid file."""
        name = "{{ node.name }}"
        pid = f"{self.folder}/{name}.pid"
        return {
            "driver": "command",
            "nodes": "blades",
            "check": f"test -e {pid}",
            "add": f"cd; setsid celery -A frames worker -c 2 -n {name} --without-mingle "
            f"--pidfile {pid} >{name}.out 2>&1 & until [ -e {pid} ]; do sleep 0.1; done",
            "remove": f"kill $(cat {pid}) && while [ -e {pid} ]; do sleep 0.1; done",
            "busy": "redis-cli exists rendering:{{ node.name }} | sed s/1/busy/\\;s/0/idle/",
            "stop_is_safe": True,
            **settings,
        }

    def redis(self, *command):
        return sh("redis-cli", *command).split()

    def submit(self, frames):
        script = f"from frames import render\nfor frame in {list(frames)}: render.delay(frame)"
        sh("/usr/bin/python3", "-c", script, cwd=self.folder)

    def finish(self, frames):
        for frame in frames:
            self.redis("rpush", f"finish:{frame}", "now")

    def length(self):
        return int(sh("sh", "-c", QUEUE_LENGTH))

    def rendering(self):
        """The frames on each blade that has any."""
        found = {blade: self.redis("smembers", f"rendering:{blade}") for blade in BLADES}
        return {blade: frames for blade, frames in found.items() if frames}

    def workers(self):
        return {path.stem for path in self.folder.glob("*.pid")}


class Desks:
    def __init__(self, ssh, names=LINUX_DESKS):
        self._ssh, self.folder = ssh, scratch("desks")
        # Real desks would not share one limit on logins.
        self.sshd = ssh.serve(*names, settings="MaxStartups 100")
        rules = """table ip studio {
            set asleep { type ipv4_addr . inet_service; }
            chain in { type filter hook input priority 0; ip daddr . tcp dport @asleep drop; }
        }"""
        sh("nft", "-f", "-", input=rules)

    def group(self, **settings):
        desk = f"{self.folder}/{{{{ node.name }}}}"
        return {
            "driver": "command",
            "intermittent": True,
            "check": f"test -e {desk}.worker",
            "add": f": >{desk}.worker",
            "remove": f"rm {desk}.worker",
            "drain": f": >{desk}.paused",
            "undrain": f"rm -f {desk}.paused",
            "busy": f"test -e {desk}.frame",
            "drained": "none",
            "opt_out": f"test -e {desk}.user",
            **settings,
        }

    def flag(self, name, fact):
        """`worker`, `paused`, `frame` or `user`."""
        return self.folder / f"{name}.{fact}"

    def having(self, fact):
        return {path.stem for path in self.folder.glob(f"*.{fact}")}

    def sleep(self, *names):
        sh("nft", "add", "element", "ip", "studio", "asleep", self._places(names))

    def wake(self, *names):
        sh("nft", "delete", "element", "ip", "studio", "asleep", self._places(names))

    def reset(self):
        sh("nft", "flush", "set", "ip", "studio", "asleep")
        for flag in self.folder.iterdir():
            flag.unlink()

    def _places(self, names):
        places = ("{} . {}".format(*self._ssh.place(name)) for name in names)
        return f"{{ {', '.join(places)} }}"


class Workstation(Machine):
    def log_in(self, session_type="x11", session_class="user"):
        """A session of `deploy`, opened through PAM as a display manager would. Gives its id."""
        self.run(
            "systemd-run -q -u desktop -p PAMName=desktop -p User=deploy "
            f"-E XDG_SESSION_TYPE={session_type} -E XDG_SESSION_CLASS={session_class} sleep 1d"
        )
        return until(self._sessions)[0]

    def log_out(self):
        self.run("systemctl stop desktop; systemctl reset-failed")
        until(lambda: not self._sessions())

    def lock(self, session, locked):
        self.run(
            f"busctl call org.freedesktop.login1 $(busctl call org.freedesktop.login1 "
            f"/org/freedesktop/login1 org.freedesktop.login1.Manager GetSession s {session} "
            f"""| cut -d'"' -f2) org.freedesktop.login1.Session SetLockedHint b {int(locked)}"""
        )

    def _sessions(self):
        listed = self.run("loginctl list-sessions --no-legend")
        return [line.split()[0] for line in listed.splitlines()]

    def _install(self):
        super()._install()
        upper = self.folder / "upper"
        (module,) = (CACHE / "pam-systemd").glob("**/pam_systemd.so")
        shutil.copy(module, upper / "usr/local/bin")
        # logind waits for the user's own systemd, which a session has no need of here.
        (upper / "etc/systemd/system").mkdir(parents=True)
        (upper / "etc/systemd/system/user@.service").write_text("[Service]\nExecStart=sleep 1d\n")
        (upper / "etc/pam.d").mkdir()
        (upper / "etc/pam.d/desktop").write_text(
            "auth required pam_permit.so\naccount required pam_permit.so\n"
            "session required /usr/local/bin/pam_systemd.so\n"
        )


@pytest.fixture(scope="session")
def studio_head(ssh):
    return Head(ssh)


@pytest.fixture(scope="session")
def farm(ssh):
    farm = Farm(ssh)
    yield farm
    farm.server.terminate()
    farm.server.wait()


@pytest.fixture(scope="session")
def booted_workstation(ssh):
    ssh.register({"ws1": "10.77.0.21"}, user="deploy")
    machine = Workstation(ssh, "ws1", "10.77.0.21")
    try:
        machine.await_boot()
        yield machine
    finally:
        machine.power_off()


@pytest.fixture
def workstation(booted_workstation):
    booted_workstation.reset()
    return booted_workstation


@pytest.fixture(scope="session")
def started_desks(ssh):
    return Desks(ssh)


@pytest.fixture
def desks(started_desks):
    started_desks.reset()
    started_desks.sleep(*LINUX_DESKS[18:])
    return started_desks


@pytest.fixture
def windows_desks(desks, windows, ssh):
    ssh.register({"w2": "127.1.0.2", "w3": "127.1.0.3"}, windows.sshd.port)
    desks.sleep("w2", "w3")
    # Wine starts an explorer.exe of its own for any login, which Windows does only for a desktop.
    windows.use_shell("cmd", before='export WINEDLLOVERRIDES="$WINEDLLOVERRIDES;explorer.exe=d"')
    return windows


@pytest.fixture
def studio(site, studio_head):
    """The site, where `declare` writes a policy and `head` has the clock."""

    def declare(nodes, groups, pool, **settings):
        state = {"host": "head", "path": str(site.folder / "state")}
        pools = {"main": {"share": "100%", **pool}}
        policy = {"version": 1, "nodes": nodes, "groups": groups, "pools": pools, "state": state}
        site.policy(policy | settings)

    site.inventory("""
        head
        [blades]
        b[1:4]
        [linux_desks]
        d[01:26]
        [workstations]
        ws1 ansible_become=true
        [windows_desks]
        w[1:3] reconcile_cpus=8 reconcile_memory=32G reconcile_gpus=0
    """)
    site.declare, site.head = declare, studio_head
    return site
