"""Hosts h01 and on that can be rebooted, each with its own sshd and its own slurmd.

A host is a process and mount namespace. Its `reboot` ends every process in it, jobs included, and
it comes up again with a new boot id. Slurm has ReturnToService=1, so it sets such a node down.
After its `shutdown` it stays down until the file `stay-down` is taken out of its folder.
The hosts share this machine's files: `$LAB_HOST` is the name of each, and `$LAB_FILES` its folder.
"""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack, closing

import pytest

from reconciler.model.names import hostlist
from tests.lab.base import scratch, until

PORT = 2299
FIRST_SLURMD_PORT = 17500
POWER = """\
while :; do
  while [ -e stay-down ]; do sleep 0.2; done
  unshare --mount --pid --fork --kill-child --mount-proc sh init
  sleep 0.5
done
"""
# slurmd takes the time of the boot from the kernel, which is shared. -b makes it report a new one.
INIT = """\
trap exit USR1
[ ! -e boots ] || rebooted=-b
cat /proc/sys/kernel/random/uuid | tee boot_id >>boots
mount --bind boot_id /proc/sys/kernel/random/boot_id
: >utmp; touch /run/utmp; mount --bind utmp /run/utmp
/usr/sbin/sshd -D -f "$PWD/sshd_config" -E "$PWD/sshd.log" &
/usr/sbin/slurmd -D -N {name} $rebooted 2>/dev/null &
while :; do sleep infinity & wait; done
"""


class Host:
    def __init__(self, name, address, slurm):
        self.name, self.address, self.folder = name, address, scratch(name)
        (self.folder / "bin").mkdir()
        (self.folder / "bin/reboot").write_text("#!/bin/sh\nkill -USR1 1\n")
        (self.folder / "bin/reboot").chmod(0o755)
        (self.folder / "bin/shutdown").write_text(
            f"#!/bin/sh\ntouch {self.folder}/stay-down\nkill -USR1 1\n"
        )
        (self.folder / "bin/shutdown").chmod(0o755)
        (self.folder / "init").write_text(INIT.format(name=name))
        (slurm.folder / "spool" / name).mkdir()
        ssh, path = slurm.ssh, f"{self.folder}/bin:{slurm.env['PATH']}"
        (self.folder / "sshd_config").write_text(
            f"ListenAddress {address}:{PORT}\nHostKey {ssh.host_key}\nPidFile none\n"
            f"AuthorizedKeysFile {ssh.key}.pub\nStrictModes no\nPasswordAuthentication no\n"
            "Subsystem sftp internal-sftp\nUsePAM yes\n"
            f"SetEnv HOME={self.folder} LAB_FILES={self.folder} LAB_HOST={name} PATH={path} "
            f"SLURM_CONF={slurm.conf}\n"
        )
        self._power = subprocess.Popen(
            ["sh", "-c", POWER],
            cwd=self.folder,
            env=slurm.env,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )

    def lines(self, name):
        """Of a file in its folder, such as `boots`."""
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    @property
    def is_on(self):
        return not (self.folder / "stay-down").exists()

    def switch_on(self):
        (self.folder / "stay-down").unlink(missing_ok=True)

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex((self.address, PORT)) == 0

    def close(self):
        os.killpg(self._power.pid, signal.SIGKILL)
        self._power.wait()


class Rebootable(dict):
    """Each `Host`, by name. They all start in partition a."""

    def __init__(self, slurm, count):
        self.slurm = slurm
        addresses = {f"h{i:02}": f"127.2.0.{i}" for i in range(1, count + 1)}
        self.all, machine = hostlist(addresses), socket.gethostname().partition(".")[0]
        ports = f"[{FIRST_SLURMD_PORT}-{FIRST_SLURMD_PORT + count - 1}]"
        slurm.configure(
            f"ReturnToService=1\nNodeName={self.all} NodeAddr=127.0.0.1 NodeHostname={machine} "
            f"Port={ports} CPUs=8 RealMemory=16000",
            partitions={"a": self.all, "b": '""', "all": f"n[1-8],{self.all}"},
        )
        slurm.ssh.register(addresses, PORT)
        self.update({name: Host(name, address, slurm) for name, address in addresses.items()})
        until(lambda: all(host.answers() for host in self.values()))
        until(lambda: set(slurm.run("sinfo", "-hN", "-p", "a", "-o", "%t").split()) == {"idle"})

    def close(self):
        self.slurm.run("scancel", "-Q", "-u", "root")
        until(lambda: not self.slurm.run("squeue", "-ha"))
        for host in self.values():
            host.close()


@pytest.fixture
def rebootable(slurm):
    """Starts that many hosts."""
    with ExitStack() as running:
        yield lambda count: running.enter_context(closing(Rebootable(slurm, count)))
