"""One client key and configuration for the whole lab, and real sshd servers on loopback."""

import itertools
import os
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import testinfra

from tests.lab.base import scratch, sh, until


class Ssh:
    """Every host of the lab accepts `key`, and presents `host_key`."""

    def __init__(self):
        self.folder = scratch("ssh")
        self.key, self.host_key = self.folder / "id", self.folder / "host"
        self.config, self.known_hosts = self.folder / "config", self.folder / "known_hosts"
        for key in (self.key, self.host_key):
            sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        self._hosts = {}
        self._ports = itertools.count(2200)
        self.register({})

    def register(self, addresses, port=22, user="root"):
        """Make hosts reachable by name. `addresses` maps each name to its address."""
        self._hosts |= {name: (address, port, user) for name, address in addresses.items()}
        public = " ".join(self.host_key.with_suffix(".pub").read_text().split()[:2])
        places = {
            address if port == 22 else f"[{address}]:{port}"
            for address, port, _ in self._hosts.values()
        }
        self.known_hosts.write_text("".join(f"{place} {public}\n" for place in sorted(places)))
        self.config.write_text(
            "".join(
                f"Host {name}\n  HostName {address}\n  Port {port}\n  User {user}\n"
                for name, (address, port, user) in self._hosts.items()
            )
            + f"Host *\n  IdentityFile {self.key}\n  UserKnownHostsFile {self.known_hosts}\n"
            "  IdentitiesOnly yes\n  KexAlgorithms curve25519-sha256@libssh.org\n"
        )

    def serve(self, *names, env=None, settings=""):
        """Start an sshd on this machine, which answers to `names`, each on its own address."""
        server = Sshd(self, next(self._ports), env or {}, settings)
        addresses = {name: f"127.1.{i // 250}.{i % 250 + 1}" for i, name in enumerate(names)}
        self.register(addresses, server.port)
        return server

    def place(self, name):
        """Its address and port."""
        return self._hosts[name][:2]

    def host(self, name):
        """testinfra's view of a host, through OpenSSH and not through the product."""
        return testinfra.get_host(f"ssh://{name}", ssh_config=str(self.config), controlpersist=0)


class Sshd:
    def __init__(self, ssh, port, env, settings):
        self.port = port
        self.folder = scratch("sshd")
        self.log = self.folder / "log"
        variables = " ".join(f'"{k}={v}"' for k, v in ({"HOME": self.folder} | env).items())
        (self.folder / "config").write_text(
            f"Port {port}\nHostKey {ssh.host_key}\nAuthorizedKeysFile {ssh.key}.pub\nPidFile none\n"
            "StrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"UsePAM yes\nSetEnv {variables}\n{settings}\n"
        )
        self.start()

    def start(self):
        command = ["/usr/sbin/sshd", "-D", "-f", self.folder / "config", "-E", self.log]
        self.process = subprocess.Popen(command)
        until(self._listening)

    def stop(self, sessions_too=False):
        pid = self.process.pid
        sessions = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        self.process.terminate()
        self.process.wait()
        for session in sessions if sessions_too else ():
            with suppress(ProcessLookupError):
                os.kill(int(session), signal.SIGKILL)

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture(scope="session")
def ssh():
    return Ssh()
