"""The keys that we can log in with, from files and from an agent."""

import socket
from collections.abc import Hashable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from paramiko import Message, PKey, SSHException
from paramiko.agent import AgentSSH
from paramiko.pkey import PublicBlob
from pyinfra.api.exceptions import PyinfraError
from pyinfra.connectors.ssh_util import load_key_with_certificate

from reconciler.remote.builtin.files import versions
from reconciler.remote.builtin.route import Route

_AGENT_S = 60


def identities(route: Route) -> list[PKey]:
    """Those that the configuration names come first, since a server allows only a few tries."""
    held = {key.asbytes(): key for key in _agent_keys(route.agent)}
    keys = []
    for path in dict.fromkeys(route.key_files):
        certificate = route.certificate or f"{path}-cert.pub"
        loaded, public = _load(path, certificate, versions([path, certificate]))
        in_agent = held.pop(public, None)
        keys += loaded or ([in_agent] if in_agent else [])
    return keys if route.only_key_files else [*keys, *held.values()]


def why_no_key(route: Route) -> str:
    if found := [path for path in route.key_files if Path(path).exists()]:
        return f"{found[0]} has a passphrase or can't be read. Add it to ssh-agent"
    return "no key was found. Set ansible_ssh_private_key_file, or add a key to ssh-agent"


@lru_cache(maxsize=1024)
def _load(path: str, certificate: str, _: Hashable) -> tuple[list[PKey], bytes]:
    """A file's key, with its certificate and without, and the public half to look for in agents."""
    # pyinfra tries each kind of key in turn, and paramiko raises almost anything on a wrong one.
    with suppress(PyinfraError, SSHException, OSError, ValueError, IndexError):
        key = load_key_with_certificate(path, None, certificate, allow_prompt=False)
        if key.public_blob is None:
            return [key], key.asbytes()
        bare = load_key_with_certificate(path, None, "", allow_prompt=False)
        return [key, bare], key.asbytes()
    with suppress(OSError, ValueError):
        return [], PublicBlob.from_file(f"{path.removesuffix('.pub')}.pub").key_blob
    return [], b""


def _agent_keys(path: str | None) -> tuple[PKey, ...]:
    with suppress(OSError, SSHException):
        return _Agent(path).get_keys() if path else ()
    return ()


class _Agent(AgentSSH):
    """paramiko's own takes its socket from the environment, and holds it open for good."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = path
        self._connect(None)  # type: ignore[attr-defined]

    def _send_message(self, msg: Any) -> tuple[int, Message]:
        with socket.socket(socket.AF_UNIX) as self._conn:
            self._conn.settimeout(_AGENT_S)
            self._conn.connect(self._path)
            return super()._send_message(msg)  # type: ignore[misc, no-any-return]
