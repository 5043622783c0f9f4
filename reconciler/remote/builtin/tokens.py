"""The `%h` and `${NAME}` of ssh_config."""

import hashlib
import os
import pwd
import re
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from reconciler.remote.faults import FaultError, needs_openssh

_TOKEN = re.compile(r"%(.?)|\$\{([^}]*)\}")


@dataclass(frozen=True, slots=True)
class Tokens:
    address: str
    name: str
    alias: str
    port: int
    jumps: bool
    user: str | None = None

    def value(self, letter: str) -> str | None:
        match letter:
            # From OpenSSH 9.6 the hash also covers the bastion.
            case "C" if self.user and not self.jumps:
                joined = f"{socket.gethostname()}{self.address}{self.port}{self.user}"
                return hashlib.sha1(joined.encode(), usedforsecurity=False).hexdigest()
            case "d":
                return str(Path.home())
            case "i":
                return str(os.getuid())
            case "l":
                return socket.gethostname()
            case "L":
                return socket.gethostname().partition(".")[0]
            case "u":
                return own_account()
        host = {"h": self.address, "k": self.alias, "n": self.name, "p": str(self.port)}
        return self.user if letter == "r" else host.get(letter)


def expand(
    text: str, token: Callable[[str], str | None], variables: Mapping[str, str] | None = None
) -> str:
    """In one pass, so that nothing in a value is expanded again."""

    def value(found: re.Match[str]) -> str:
        letter, name = found.groups()
        if name is None:
            if (meaning := "%" if letter == "%" else token(letter)) is None:
                raise needs_openssh(f"%{letter} in the SSH configuration")
            return meaning
        if variables is None:
            return found[0]
        if name not in variables:
            raise ValueError(f"the variable {name} is not set")
        return variables[name]

    return _TOKEN.sub(value, text)


def own_account() -> str:
    """As for ssh, $USER and $LOGNAME don't count."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError as error:
        cause = f"this account (uid {os.getuid()}) has no name. Set ansible_user"
        raise FaultError("unreachable", cause) from error
