"""The way to a host: the inventory's settings over those of the SSH configuration."""

import os
import re
import socket
import subprocess
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from reconciler.remote.address import ALIVE_COUNT, ALIVE_INTERVAL_S, CONNECT_TIMEOUT_S, address_of
from reconciler.remote.builtin.tokens import Tokens, expand, own_account
from reconciler.remote.commands import gist
from reconciler.remote.faults import FaultError, needs_openssh
from reconciler.remote.link import Host
from reconciler.remote.ssh_config import Options, SshConfig, parse_options

_MAX_HOPS = 8
_DEFAULTS = {
    "identityfile": [
        f"~/.ssh/id_{kind}" for kind in ("ed25519", "ecdsa", "rsa", "ed25519_sk", "ecdsa_sk")
    ],
    "userknownhostsfile": ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"],
    "globalknownhostsfile": ["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"],
    "identityagent": ["SSH_AUTH_SOCK"],
}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


@dataclass(frozen=True, slots=True)
class Route:
    address: str
    port: int
    user: str
    known_as: tuple[str, ...]
    """Its names in known_hosts. The first that has an entry counts."""
    known_hosts: tuple[str, ...]
    key_files: tuple[str, ...]
    certificates: tuple[str, ...]
    only_key_files: bool
    agent: str | None
    bastion: "Route | None"
    proxy_command: str | None
    connect_timeout_s: int
    alive_interval_s: int
    alive_count: int


class Routes:
    def __init__(self, ssh_config: Path | None) -> None:
        self._given = ssh_config
        self._bastions: dict[str, Route] = {}

    def to(self, host: Host) -> Route:
        if host.ssh_args:
            raise needs_openssh("ansible_ssh_common_args")
        try:
            return self._route(address_of(host), host.user, host.port, host.key_file)
        except ValueError as error:
            raise FaultError("unreachable", f"bad SSH configuration: {error}") from error

    @cached_property
    def _config(self) -> SshConfig:
        return SshConfig(self._given)

    def _route(
        self,
        name: str,
        user: str | None,
        port: int | None,
        key_file: str | None = None,
        jump: str = "",
        hops: int = 0,
    ) -> Route:
        settings = _Settings(name, user, port, _DEFAULTS | self._lookup(name, user, port))
        if settings.word("revokedhostkeys"):
            raise needs_openssh("RevokedHostKeys")
        jump = jump or settings.proxy("proxyjump")
        return settings.route(key_file, self._bastion(jump, hops + 1) if jump else None)

    def _bastion(self, jump: str, hops: int) -> Route:
        if hops > _MAX_HOPS:
            raise ValueError("ProxyJump goes round in a circle. Give the bastion `ProxyJump none`")
        if jump not in self._bastions:
            before, _, last = jump.rpartition(",")
            hop = urlsplit(last if "://" in last else f"ssh://{last}")
            # Not `hostname`, which is in lower case while Host lines are not.
            name = re.sub(r"^.*@|:\d+$|[][]", "", hop.netloc)
            self._bastions[jump] = self._route(name, hop.username, hop.port, None, before, hops)
        return self._bastions[jump]

    def _lookup(self, name: str, user: str | None, port: int | None) -> Options:
        if self._config.exact:
            return self._config.lookup(name)
        arguments = ["ssh", "-G"]
        for flag, value in (("-F", self._given), ("-l", user), ("-p", port)):
            arguments += [flag, str(value)] if value else []
        try:
            done = subprocess.run(
                [*arguments, "--", name],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=60,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ValueError("Match blocks are worked out by `ssh -G`, which failed") from error
        if done.returncode:
            raise ValueError(gist(done.stderr.decode(errors="replace")))
        return parse_options(os.fsdecode(done.stdout))


class _Settings:
    def __init__(self, name: str, user: str | None, port: int | None, options: Options) -> None:
        self._options = options
        address = expand(self.word("hostname"), {"h": name}.get) or name
        # An IPv6 address's zone names an interface.
        self._address = address if ":" in address else address.lower()
        self._port = port or _port(self.word("port") or "22")
        alias = self.word("hostkeyalias").lower() or name
        tokens = Tokens(self._address, name, alias, self._port, bool(self.word("proxyjump")))
        self._user = user or expand(self.word("user"), tokens.value, os.environ) or own_account()
        self._tokens = replace(tokens, user=self._user)

    def word(self, key: str) -> str:
        word = self._options.get(key, [""])[0]
        return "" if word.lower() == "none" else word

    def proxy(self, key: str) -> str:
        return expand(self.word(key), self._tokens.value)

    def route(self, key_file: str | None, bastion: Route | None) -> Route:
        given = (os.path.expanduser(key_file),) if key_file else ()  # noqa: PTH111
        return Route(
            address=self._address,
            port=self._port,
            user=self._user,
            known_as=self._known_as(),
            known_hosts=(
                *self._paths("userknownhostsfile"),
                *map(os.path.expanduser, self._words("globalknownhostsfile")),
            ),
            key_files=given + self._paths("identityfile"),
            certificates=self._paths("certificatefile"),
            only_key_files=self.word("identitiesonly").lower() in ("yes", "true"),
            agent=self._agent(),
            bastion=bastion,
            proxy_command=None if bastion else self.proxy("proxycommand") or None,
            connect_timeout_s=self._seconds("connecttimeout") or CONNECT_TIMEOUT_S,
            alive_interval_s=self._seconds("serveraliveinterval") or ALIVE_INTERVAL_S,
            alive_count=int(self.word("serveralivecountmax") or ALIVE_COUNT),
        )

    def _known_as(self) -> tuple[str, ...]:
        alias, address = self.word("hostkeyalias").lower(), self._address.lower()
        if alias or self._port == 22:
            return (alias or address,)
        return (f"[{address}]:{self._port}", address)

    def _agent(self) -> str | None:
        agent = self.word("identityagent")
        if re.fullmatch(r"SSH_AUTH_SOCK|\$\w+", agent):
            return os.environ.get(agent.removeprefix("$"))
        return next(iter(self._paths("identityagent")), None)

    def _seconds(self, key: str) -> int:
        parts = re.findall(r"(\d+)([smhdw]?)", self.word(key).lower())
        return sum(int(number) * _SECONDS[unit] for number, unit in parts)

    def _words(self, key: str) -> list[str]:
        return [word for word in self._options.get(key, ()) if word.lower() != "none"]

    def _paths(self, key: str) -> tuple[str, ...]:
        paths = map(os.path.expanduser, self._words(key))
        return tuple(expand(path, self._tokens.value, os.environ) for path in paths)


def _port(text: str) -> int:
    try:
        return int(text) if text.isdigit() else socket.getservbyname(text, "tcp")
    except OSError:
        raise ValueError(f"{text!r} is no port") from None
