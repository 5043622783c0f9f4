"""How to reach each host, worked out only for the hosts that are used."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from reconciler.config.inventory.patterns import LOCALHOST
from reconciler.config.inventory.schema import Parser, flag, read, text, whole
from reconciler.config.inventory.scopes import Scopes
from reconciler.config.inventory.slips import misspellings
from reconciler.model.errors import InputError, Mistake, did_you_mean
from reconciler.model.fleet import Connection, Host

CONNECTION = "ansible_connection"
SSH_ARGS = ("ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args")

_CONNECTIONS: dict[str, Connection] = {
    "smart": "paramiko",
    "paramiko": "paramiko",
    "paramiko_ssh": "paramiko",
    "ssh": "openssh",
    "local": "local",
    "simulated": "simulated",
}
# ssh takes a leading dash for an option, and hands %h and %r to a ProxyCommand's shell.
_ADDRESS = re.compile(r"[\w:][\w.:%+-]*")
_UNSAFE_USER = re.compile(r"""^-|['"`;&|<>(){}]|\$.""")


def _connection(value: Any) -> Connection:
    name = text(value).lower().removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")
    if name in ("winrm", "psrp"):
        raise ValueError(
            f"Windows hosts are reached through OpenSSH, not {name}. Install OpenSSH Server "
            "on them, and set ansible_connection=ssh and ansible_port=22."
        )
    if name not in _CONNECTIONS:
        hint = did_you_mean(name, _CONNECTIONS) or " Use ssh, paramiko or local."
        raise ValueError(f'"{name}" is not supported.{hint}')
    return _CONNECTIONS[name]


def _address(value: Any) -> str:
    if not _ADDRESS.fullmatch(address := text(value)):
        raise ValueError(f'"{address}" is not a host name or an IP address.')
    return address


def _port(value: Any) -> int:
    if not 0 < (port := whole(value)) < 65536:
        raise ValueError(f"a port is from 1 to 65535, not {port}.")
    return port


def _user(value: Any) -> str:
    if _UNSAFE_USER.search(user := text(value)):
        raise ValueError(f'"{user}" is not a user name.')
    return user


def _path(value: Any) -> str:
    try:
        return str(Path(text(value)).expanduser())
    except RuntimeError:
        raise ValueError(f'there is no such home folder as in "{value}".') from None


def _aliases(setting: str) -> tuple[str, ...]:
    return tuple(f"ansible_{via}{setting}" for via in ("paramiko_", "ssh_", ""))


# Of a field's names, the first that is set wins, wherever the others are set.
HOST_FIELDS: dict[str, tuple[tuple[str, ...], Parser]] = {
    "connection": ((CONNECTION,), _connection),
    "address": (_aliases("host"), _address),
    "port": (_aliases("port"), _port),
    "user": (_aliases("user"), _user),
    "key_file": (_aliases("private_key_file"), _path),
    "become": (("ansible_become",), flag),
    "become_user": (("ansible_sudo_user", "ansible_become_user"), _user),
    "cluster": (("reconcile_cluster",), text),
}


class Hosts(Mapping[str, Host]):
    """Reading a host raises InputError if its connection variables are wrong."""

    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self._built: dict[str, Host] = {}

    def __getitem__(self, name: str) -> Host:
        if name not in self._built:
            if name not in self:
                raise KeyError(name)
            self._built[name] = self._build(name)
        return self._built[name]

    def __contains__(self, name: object) -> bool:
        return name in self._scopes.tree.hosts or name in LOCALHOST

    def __iter__(self) -> Iterator[str]:
        return iter(self._scopes.tree.hosts)

    def __len__(self) -> int:
        return len(self._scopes.tree.hosts)

    def _build(self, name: str) -> Host:
        fields = self._fields(name)
        if name not in self._scopes.tree.hosts:
            fields["connection"] = "local"
        if fields.get("connection") not in ("local", "simulated"):
            if ssh_args := self._ssh_args(name):
                fields |= {"connection": "openssh", "ssh_args": ssh_args}
            if "address" not in fields and not _ADDRESS.fullmatch(name):
                message = f'"{name}" is not a host name or an IP address. Give it an ansible_host.'
                raise InputError(Mistake(self._scopes.tree.files[name], None, message))
        return Host(name, **fields)

    def _fields(self, host: str) -> dict[str, Any]:
        variables, fields = self._scopes.of(host), {}
        mistakes = list(misspellings(variables, variables))
        for field, (names, parse) in HOST_FIELDS.items():
            try:
                for name in filter(variables.__contains__, names):
                    value = read(self._scopes, host, name, variables[name], parse)
                    if value is not None:
                        fields[field] = value
                        break
            except InputError as error:
                mistakes += error.mistakes
        if mistakes:
            raise InputError(*mistakes)
        return fields

    def _ssh_args(self, host: str) -> tuple[str, ...]:
        return tuple(
            word
            for name in SSH_ARGS
            if (variable := self._scopes.find(host, name))
            for word in read(self._scopes, host, name, variable, _split) or ()
        )


def _split(value: Any) -> list[str]:
    return shlex.split(text(value.replace("\n", " ") if isinstance(value, str) else value))
