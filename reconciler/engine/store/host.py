"""The store on a host of the cluster, reached through a shell."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from reconciler.engine.store import FREEZE, JOURNAL, Lock, Store
from reconciler.engine.store.keeper import KEEPER, KeeperLock
from reconciler.model.errors import FailedError
from reconciler.model.fleet import Host
from reconciler.model.policy import Policy
from reconciler.model.specs import SlurmSpec
from reconciler.remote.commands import Command, Remote, Result

# The file comes first because it is there even while the controller is down.
_CLUSTER_NAME = r"""
name() { tr A-Z a-z | tr -d ' \t\r"' | sed -n 's/^clustername=\([^#]*\).*/\1/p' | grep -m 1 .; }
cat "${SLURM_CONF:-/etc/slurm/slurm.conf}" 2>/dev/null | name || scontrol show config | name
"""
_NO_FAILOVER = ". The state doesn't fail over to another controller: see `state.host`."


def state_host(policy: Policy) -> str | None:
    return policy.state.host or next(iter(_controllers(policy)), None)


def _controllers(policy: Policy) -> Sequence[str]:
    """Those of the policy's first Slurm cluster."""
    specs = (group.driver for group in policy.groups.values())
    return next((spec.controllers for spec in specs if isinstance(spec, SlurmSpec)), ())


class HostStore(Store):
    def __init__(
        self, remote: Remote, hosts: Mapping[str, Host], name: str, policy: Policy
    ) -> None:
        self._remote = remote
        self._hosts = hosts
        self._host = name
        self._folder = policy.state.path
        self._controllers = _controllers(policy)
        self._if_down = _NO_FAILOVER if name in self._controllers[:-1] else ""

    @property
    def folder(self) -> str:
        self._folder = self._folder or f"/var/lib/reconcile/{self._cluster_name()}"
        return self._folder

    def where(self, name: str) -> str:
        return f"{self._host}:{self.folder}/{name}"

    def read(self, names: Sequence[str]) -> list[bytes | None]:
        commands = [self._command(f"LC_ALL=C cat -- {self._path(name)}") for name in names]
        return [self._content(result) for result in self._remote.run(commands)]

    def journal_sizes(self) -> Mapping[str, int]:
        listing = f"LC_ALL=C QUOTING_STYLE=literal ls -ln -- {self._path(JOURNAL)}"
        (result,) = self._remote.run([self._command(listing)])
        rows = (line.split() for line in (self._content(result) or b"").splitlines()[1:])
        return {f"{JOURNAL}/{row[-1].decode(errors='replace')}": int(row[4]) for row in rows}

    def set_freeze(self, reason: str | None) -> None:
        path = self._path(FREEZE)
        write = f"umask 002; mkdir -p -- {self._path('')} && rm -f -- {path} && cat >{path}"
        script = f"rm -f -- {path}" if reason is None else write
        command = Command(self._host, script, (reason or "").encode(), writes=True)
        (result,) = self._remote.run([command])
        if not result.ok:
            raise self._failure(result)

    @contextmanager
    def lock(self, holder: str) -> Iterator[Lock]:
        script = f"folder={self._path('')} holder={shlex.quote(holder)}\n{KEEPER}"
        command = Command(self._host, script, label="hold the lock")
        with KeeperLock.take(self._remote, command, self.where(""), self._if_down) as lock:
            yield lock

    def _cluster_name(self) -> str:
        if not self._controllers:
            return "main"
        causes = []
        for controller in self._controllers:
            command = Command(controller, _CLUSTER_NAME, label="read ClusterName")
            (result,) = self._remote.run([command])
            if result.ok:
                return self._checked(controller, result.text.strip())
            causes.append(f"{controller}: {result.complaint}")
        raise FailedError(
            f"Slurm's ClusterName says where the state is kept, but it can't be read on "
            f"{'; nor on '.join(causes)}"
        )

    def _checked(self, controller: str, name: str) -> str:
        expected = self._hosts[controller].cluster
        # Checked this early so that nothing is written among another cluster's state.
        if expected and expected.lower() != name:
            raise FailedError(
                f'{controller} belongs to the cluster "{name}", but its reconcile_cluster '
                f'is "{expected}". Check that this is the right inventory.'
            )
        return name

    def _path(self, name: str) -> str:
        return shlex.quote(f"{self.folder}/{name}")

    def _command(self, script: str) -> Command:
        return Command(self._host, script, label="read the state")

    def _content(self, result: Result) -> bytes | None:
        if result.ok:
            return result.stdout
        if result.fault is None and re.search(rb"(cat|ls): .*No such file", result.stderr):
            return None
        raise self._failure(result)

    def _failure(self, result: Result) -> FailedError:
        message = f"The state at {self.where('')} can't be used: {result.complaint}"
        return FailedError(message + (self._if_down if result.fault == "unreachable" else ""))
