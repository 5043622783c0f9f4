"""How to reach each host, worked out only for the hosts that are used."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from reconciler.config.inventory.lint import misspellings
from reconciler.config.inventory.patterns import LOCALHOST
from reconciler.config.inventory.schema import Parser, flag, read, text, whole
from reconciler.config.inventory.scopes import Scopes
from reconciler.config.inventory.values import Variables, quoted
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
# Under [group:vars] the rest of the line is part of the value, which ssh's errors would show.
_NEXT_VARIABLE = re.compile(r"\s\w+=")


def _connection(value: Any) -> Connection:
    name = text(value).lower().removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")
    if name in ("winrm", "psrp"):
        raise ValueError(
            f"Windows hosts are reached through OpenSSH, not {name}. Install OpenSSH Server "
            "on them, and set ansible_connection=ssh and ansible_port=22."
        )
    if name not in _CONNECTIONS:
        hint = did_you_mean(name, _CONNECTIONS) or " Use ssh, paramiko or local."
        raise ValueError(f"this kind of connection is not supported.{hint}")
    return _CONNECTIONS[name]


def _address(value: Any) -> str:
    if not _ADDRESS.fullmatch(address := text(value)):
        raise ValueError("this is not a host name or an IP address.")
    return address


def _port(value: Any) -> int:
    if not 0 < (port := whole(value)) < 65536:
        raise ValueError("a port is from 1 to 65535.")
    return port


def _alone(value: Any) -> str:
    if _NEXT_VARIABLE.search(line := text(value)):
        raise ValueError("write one variable a line.")
    return line


def _user(value: Any) -> str:
    if _UNSAFE_USER.search(user := _alone(value)):
        raise ValueError("this is not a user name.")
    return user


def _path(value: Any) -> str:
    try:
        return str(Path(_alone(value)).expanduser())
    except RuntimeError:
        raise ValueError("the user after ~ has no home folder.") from None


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
    "cluster": (("reconcile_cluster",), _alone),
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
            if arguments := ssh_args(self._scopes, name):
                fields |= {"connection": "openssh", "ssh_args": arguments}
            if "address" not in fields and not _ADDRESS.fullmatch(name):
                message = (
                    f"{quoted(name)} is not a host name or an IP address. Give it an ansible_host."
                )
                tree = self._scopes.tree
                raise InputError(Mistake(tree.files[name], tree.lines[name], message))
        return Host(name, **fields)

    def _fields(self, host: str) -> dict[str, Any]:
        variables, fields = self._scopes.of(host), {}
        mistakes = list(misspellings(variables, variables))
        for field in HOST_FIELDS:
            try:
                if (value := first_set(self._scopes, host, variables, field)) is not None:
                    fields[field] = value
            except InputError as error:
                mistakes += error.mistakes
        if mistakes:
            raise InputError(*mistakes)
        return fields


def first_set(scopes: Scopes, host: str, variables: Variables, field: str) -> Any:
    names, parse = HOST_FIELDS[field]
    for name in filter(variables.__contains__, names):
        if (value := read(scopes, host, name, variables[name], parse)) is not None:
            return value
    return None


def ssh_args(scopes: Scopes, host: str) -> tuple[str, ...]:
    return tuple(
        word
        for name in SSH_ARGS
        if (variable := scopes.find(host, name))
        for word in read(scopes, host, name, variable, _split) or ()
    )


def _split(value: Any) -> list[str]:
    return shlex.split(text(value.replace("\n", " ") if isinstance(value, str) else value))
