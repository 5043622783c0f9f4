"""The keys that we can log in with, from files and from an agent."""

import binascii
import copy
import socket
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from paramiko import ECDSAKey, Ed25519Key, Message, PKey, RSAKey, SSHException
from paramiko.agent import AgentKey, AgentSSH
from paramiko.pkey import PublicBlob

from reconciler.remote.builtin.files import versions
from reconciler.remote.builtin.route import Route

_AGENT_S = 60
_MAGIC = b"openssh-key-v1\0"
_UNUSABLE = (SSHException, OSError, ValueError, IndexError)
"""paramiko raises almost anything on a key of another kind."""


def identities(route: Route) -> list[PKey]:
    """Those that the configuration names come first, since a server allows only a few tries."""
    in_agent = _agent_keys(route.agent)
    held = {key.asbytes(): key for key in in_agent if not key.public_blob}
    named: dict[bytes, PKey] = {}
    for path in route.key_files:
        loaded, public = _load(path, versions([path, f"{path}.pub"]))
        if key := loaded or held.get(public):
            named[public] = key
    others = [] if route.only_key_files else in_agent
    signers = named if route.only_key_files else held | named
    keys = [*_certified(route, signers), *named.values(), *others]
    return list({offered(key): key for key in keys}.values())


def offered(key: PKey) -> bytes:
    """What the server is shown: the key's certificate, or else the key."""
    return key.public_blob.key_blob if key.public_blob else key.asbytes()


def why_no_key(route: Route) -> str:
    if found := [path for path in route.key_files if Path(path).exists()]:
        return f"{found[0]} has a passphrase or can't be read. Add it to ssh-agent"
    return "no key was found. Set ansible_ssh_private_key_file, or add a key to ssh-agent"


def _certified(route: Route, signers: Mapping[bytes, PKey]) -> Iterator[PKey]:
    for path in route.certificates or (f"{path}-cert.pub" for path in route.key_files):
        with suppress(*_UNUSABLE):
            certificate = PublicBlob.from_file(path)
            for public, key in signers.items():
                if _numbers(public) in certificate.key_blob:
                    yield _presenting(key, certificate)


def _numbers(public: bytes) -> bytes:
    """A public key less the name of its kind, which is how a certificate holds it."""
    fields = Message(public)
    fields.get_string()
    return fields.get_remainder()


def _presenting(key: PKey, certificate: PublicBlob) -> PKey:
    key = AgentKey(key.agent, key.blob) if isinstance(key, AgentKey) else copy.copy(key)
    key.public_blob = certificate
    return key


@lru_cache(maxsize=1024)
def _load(path: str, _: Hashable) -> tuple[PKey | None, bytes]:
    """A file's key, if it can be opened, and the public half to look for in an agent."""
    for kind in (Ed25519Key, ECDSAKey, RSAKey):
        with suppress(*_UNUSABLE):
            key = kind.from_private_key_file(path)
            return key, key.asbytes()
    for public in (path, f"{path}.pub"):
        with suppress(*_UNUSABLE):
            return None, PublicBlob.from_file(public).key_blob
    with suppress(*_UNUSABLE):
        return None, _public_half(Path(path).read_text("ascii"))
    return None, b""


def _public_half(private: str) -> bytes:
    """OpenSSH's format has it in the clear, after the cipher's settings and the count of keys."""
    data = binascii.a2b_base64(private.split("-----")[2])
    if not data.startswith(_MAGIC):
        return b""
    fields = Message(data.removeprefix(_MAGIC))
    for _ in ("cipher", "key derivation", "its options"):
        fields.get_string()
    fields.get_int()
    return fields.get_string()


def _agent_keys(path: str | None) -> list[AgentKey]:
    keys: list[AgentKey] = []
    with suppress(OSError, SSHException):
        keys += _Agent(path).get_keys() if path else ()
    for key in keys:
        # paramiko reads this of every key, but leaves it unset on a security key's (sk-).
        key.public_blob = getattr(key, "public_blob", None)
    return keys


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
