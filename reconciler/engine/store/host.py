"""The store on a host of the cluster, reached through a shell."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

from reconciler.engine.store import FREEZE, JOURNAL, OUTBOX, Lock, Store, search
from reconciler.engine.store.clock import HostClock
from reconciler.engine.store.keeper import KEEPER, KeeperLock
from reconciler.model.errors import FailedError
from reconciler.model.fleet import Host
from reconciler.model.policy import Policy
from reconciler.remote.commands import Command, Remote, Result

# The file comes first because it is there even while the controller is down.
_CLUSTER_NAME = r"""
name() { tr A-Z a-z | tr -d ' \t\r"' | sed -n 's/^clustername=\([^#]*\).*/\1/p' | grep -m 1 .; }
cat "${SLURM_CONF:-/etc/slurm/slurm.conf}" 2>/dev/null | name || scontrol show config | name
"""
_LISTING = """
export LC_ALL=C TZ=UTC0
names=$(ls -- "$journal") && cd -- "$journal" || exit
# The run that holds the lock may delete a file meanwhile.
[ -z "$names" ] || stat -c '%s %y %n' -- * || [ "$(ls)" != "$names" ]
"""
_LISTED = re.compile(r"^(\d+) (\d+)-(\d+)-(\d+) (\d+):(\d+):(\d+)\.(\d+) \S+ (.+)$", re.MULTILINE)


def state_host(policy: Policy) -> str | None:
    """Where a new state goes. `HostStore.host` is where the present one is."""
    return policy.state.host or next(iter(_controllers(policy)), None)


def _controllers(policy: Policy) -> Sequence[str]:
    """Those of the policy's cluster. One with several clusters names its state host."""
    return next((group.system for group in policy.groups.values() if group.system), ())


class HostStore(Store):
    def __init__(
        self, remote: Remote, hosts: Mapping[str, Host], name: str, policy: Policy
    ) -> None:
        self._remote = remote
        self._hosts = hosts
        self._default = name
        self._named = policy.state.host is not None
        self._folder = policy.state.path
        self._controllers = _controllers(policy)
        self._found: dict[str, search.Found] = {}
        self.clock = HostClock()

    @cached_property
    def host(self) -> str:
        if self._named or len(self._controllers) < 2:
            return self._default
        results = self._remote.run(self._probes(self._controllers))
        host = search.choose(results, self.folder)
        self._found = search.read_probes(results)
        return host

    @property
    def folder(self) -> str:
        self._folder = self._folder or f"/var/lib/reconcile/{self._cluster_name()}"
        return self._folder

    def where(self, name: str) -> str:
        return f"{self.host}:{self.folder}/{name}"

    def read(self, names: Sequence[str]) -> list[bytes | None]:
        commands = [self._command(f"LC_ALL=C cat -- {self._path(name)}") for name in names]
        return [self._content(result) for result in self._run(commands)]

    def journal_sizes(self) -> Mapping[str, int]:
        (result,) = self._run([self._command(f"journal={self._path(JOURNAL)}{_LISTING}")])
        rows = _LISTED.findall((self._content(result) or b"").decode(errors="replace"))
        return {f"{JOURNAL}/{row[-1]}": int(row[0]) for row in sorted(rows, key=_age)}

    def set_freeze(self, reason: str | None) -> None:
        if not self.clock.is_set:
            self._run([])
        self._leave_pointers()
        path = self._path(FREEZE)
        write = f"umask 002; mkdir -p -- {self._path('')} && rm -f -- {path} && cat >{path}"
        script = f"rm -f -- {path}" if reason is None else write
        self._write(script, (reason or "").encode())

    def add_to_outbox(self, data: bytes) -> None:
        self._write(f"umask 002; cat >>{self._path(OUTBOX)}", data)

    def _write(self, script: str, data: bytes) -> None:
        (result,) = self._remote.run([Command(self.host, script, data, writes=True)])
        if not result.ok:
            raise self._failure(result)

    @contextmanager
    def lock(self, holder: str) -> Iterator[Lock]:
        script = f"folder={self._path('')} holder={shlex.quote(holder)}\n{KEEPER}"
        command = Command(self.host, script, label="hold the lock")
        self._leave_pointers()
        with KeeperLock.take(self._remote, command, self.where(""), self._if_down) as lock:
            yield lock

    @property
    def _if_down(self) -> str:
        return search.NO_FAILOVER if len(self._controllers) > 1 and not self._named else ""

    def _run(self, commands: Sequence[Command]) -> list[Result]:
        """The first round trip also asks for the time, and whether this is the right host."""
        if self.clock.is_set:
            return self._remote.run(commands)
        host, lone = self.host, len(self._controllers) == 1
        # `state.host` may be a pattern, such as `controllers[0]`, that follows a change of order.
        in_doubt = host in self._controllers and lone != self._named
        probes = self._probes([host] if in_doubt else [])
        *results, time = self._remote.run([*probes, *commands, self.clock.question(host)])
        for result in (*results[: len(probes)], time):
            if not result.ok:
                raise self._failure(result)
        if probes:
            self._check(results.pop(0))
        self.clock.set(time)
        return results

    def _check(self, probe: Result) -> None:
        if not self._named:
            search.choose([probe], self.folder)
        elif not search.read_probes([probe])[self.host].state:
            others = search.read_probes(self._remote.run(self._probes(self._controllers)))
            holders = [host for host, each in others.items() if each.state]
            if holders and self.host not in holders:
                raise search.left_behind(holders[0], self.host, self.folder)

    def _probes(self, hosts: Sequence[str]) -> list[Command]:
        return [search.probe(host, self.folder) for host in hosts]

    def _leave_pointers(self) -> None:
        """So that the other controllers can say where the state is, once its host is dropped.

        A new state's pointers overwrite none, so of two first runs at most one goes on.
        """
        home, found = self.host, self._found
        exists = any(each.state for each in found.values())
        commands = [
            search.point(host, self.folder, home, overwrite=exists and bool(each.pointer))
            for host, each in found.items()
            if each.pointer != home
        ]
        results = self._remote.run(commands) if commands else []
        rivals = {each.text.strip() for each in results if each.ok} - {home, ""}
        if rivals and not exists:
            raise search.two_states([home, *sorted(rivals)], self.folder)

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
        return Command(self.host, script, label="read the state")

    def _content(self, result: Result) -> bytes | None:
        if result.ok:
            return result.stdout
        if result.fault is None and re.search(rb"(cat|ls): .*No such file", result.stderr):
            return None
        raise self._failure(result)

    def _failure(self, result: Result) -> FailedError:
        message = f"The state at {self.where('')} can't be used: {result.complaint}"
        return FailedError(message + (self._if_down if result.fault == "unreachable" else ""))


def _age(row: Sequence[str]) -> tuple[str, str]:
    """A name starts with its run's time, which release 0.1 took from a clock that may be fast."""
    written, name = "{}{}{}-{}{}{}-{}".format(*row[1:-1]), row[-1]
    return min(name, written), name
