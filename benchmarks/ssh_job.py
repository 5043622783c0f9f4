"""The job of the SSH benchmark, its hosts, and the command that does it with each tool."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.lab.base import scratch
from tests.lab.servers.sshd import Ssh

BIN = Path(sys.executable).parent
PEERS = Path(__file__).with_name("ssh_peers")
FANOUT = 32


class Hosts:
    """Addresses on loopback, all served by one sshd, and a second sshd as their bastion."""

    def __init__(self, count):
        self.ssh = Ssh()
        # Most peers fail when a handshake is dropped.
        roomy = "MaxStartups 4000"
        self.addresses = [f"127.1.{i // 250}.{i % 250 + 1}" for i in range(count)]
        self.port = self.ssh.serve(*self.addresses, settings=roomy).port
        self.bastion = ("127.1.0.1", self.ssh.serve("gate", settings=roomy).port)


class Job:
    """Read whether each host has its mark, and where it hasn't, make it and read it back."""

    def __init__(self, hosts, count, bastion=False):
        self.folder = scratch("job")
        self.marks, self.sockets = self.folder / "marks", self.folder / "sockets"
        self.hosts, self.names = hosts, hosts.addresses[:count]
        self.bastion = hosts.bastion if bastion else None
        self.read = f"test -e {self.marks}/{{host}}"
        self.add = f"echo $SSH_CONNECTION >{self.marks}/{{host}}"
        self.change = f"{self.add} && {self.read}"
        self.config = self._write("ssh_config", self._ssh_config())
        self.sockets.mkdir()

    def reset(self):
        """The first host has its mark already, so a tool that doesn't read gives itself away."""
        shutil.rmtree(self.marks, ignore_errors=True)
        self.marks.mkdir()
        (self.marks / self.names[0]).write_text("kept")

    def is_done(self):
        """Each mark holds the address at which its maker was logged in."""
        found = {mark.name: mark.read_text().split()[2:3] for mark in self.marks.iterdir()}
        return found == {name: [name] for name in self.names} | {self.names[0]: []}

    def forget(self):
        """So that the next run starts cold."""
        shutil.rmtree(self.folder / "state", ignore_errors=True)
        for socket in list(self.sockets.iterdir()):
            stop = ["ssh", "-F", "none", "-S", socket, "-O", "exit", "host"]
            subprocess.run(stop, capture_output=True)

    def reconcile(self, *arguments):
        hooks = {"check": self.read, "add": self.add, "remove": f"rm {self.marks}/{{host}}"}
        hooks = {key: text.format(host="{{ node.name }}") for key, text in hooks.items()}
        policy = {
            "version": 1,
            "nodes": "all",
            "groups": {"work": {"driver": "command", "stop_is_safe": True, **hooks}},
            "pools": {"main": {"share": "100%", "algorithm": "static", "split": {"work": "100%"}}},
            "state": {"host": self.names[0], "path": str(self.folder / "state")},
        }
        files = ["-i", self._inventory(), "-p", self._write("policy.yaml", json.dumps(policy))]
        return [BIN / "reconcile", *files, "--ssh-config", self.config, "--yes", *arguments]

    def ansible(self):
        self._write(
            "ansible.cfg",
            f"[defaults]\nforks = {FANOUT}\ninternal_poll_interval = 0.001\n"
            f"[ssh_connection]\npipelining = true\nusetty = false\n"
            f"ssh_args = -F {self.config} -o ControlPath={self.sockets}/%C\n",
        )
        commands = json.dumps({"read": self.read, "change": self.change})
        playbook = PEERS / "playbook.yaml"
        return [BIN / "ansible-playbook", "-i", self._inventory(), "-e", commands, playbook]

    def pyinfra(self):
        data = {
            "read": self.read,
            "change": self.change,
            "ssh_key": str(self.hosts.ssh.key),
            "ssh_config_file": str(self.config),
            "ssh_strict_host_key_checking": "yes",
        }
        inventory = self._write("inventory.py", f"hosts = ({self.names!r}, {data!r})")
        deploy = PEERS / "pyinfra_deploy.py"
        return [BIN / "pyinfra", "-y", "--parallel", str(FANOUT), inventory, deploy]

    def script(self, name):
        job = {
            "hosts": self.names,
            "port": self.hosts.port,
            "bastion": self.bastion,
            "key": str(self.hosts.ssh.key),
            "host_key": str(self.hosts.ssh.host_key),
            "ssh_options": f"-F {self.config}",
            "fanout": FANOUT,
            "read": self.read,
            "change": self.change,
        }
        return [sys.executable, PEERS / name, self._write("job.json", json.dumps(job))]

    def _inventory(self):
        return self._write("hosts.ini", "\n".join(self.names))

    def _ssh_config(self):
        """Short, since some peers go through every block for every host."""
        address, port = self.hosts.bastion
        return (
            f"Host gate\n HostName {address}\n Port {port}\n"
            + ("Host 127.*\n ProxyJump gate\n" if self.bastion else "")
            + f"Host *\n Port {self.hosts.port}\n User root\n IdentityFile {self.hosts.ssh.key}\n"
            f" IdentitiesOnly yes\n UserKnownHostsFile {self.hosts.ssh.known_hosts}\n"
            " KexAlgorithms curve25519-sha256@libssh.org\n"
            f" ControlMaster auto\n ControlPersist 60\n ControlPath {self.sockets}/%C\n"
        )

    def _write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name
