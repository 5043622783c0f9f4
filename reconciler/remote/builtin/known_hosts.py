"""known_hosts, read once and indexed. paramiko's reader is quadratic and stops at a marker."""

import binascii
import hmac
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from reconciler.remote import faults
from reconciler.remote.builtin.files import versions
from reconciler.remote.faults import FaultError
from reconciler.remote.ssh_config import is_pattern, matches, read_ssh_file


@dataclass(frozen=True, slots=True)
class HostKey:
    kind: str
    blob: bytes


@dataclass(frozen=True, slots=True)
class _Entry:
    """A line whose names can't be indexed: patterns, or one hashed name."""

    key: HostKey
    patterns: Sequence[str] = ()
    salt: bytes = b""
    digest: bytes = b""

    def names(self, name: str) -> bool:
        if self.patterns:
            return matches(name, self.patterns)
        return hmac.digest(self.salt, name.encode(), "sha1") == self.digest


class KnownHosts:
    def __init__(self, lines: Iterable[str]) -> None:
        self._named: dict[str, list[HostKey]] = defaultdict(list)
        self._others: dict[HostKey, list[_Entry]] = defaultdict(list)
        self._revoked: set[HostKey] = set()
        self._authorities: list[_Entry] = []
        for line in lines:
            # As in OpenSSH, a damaged line spoils no other.
            with suppress(ValueError):
                self._add(line.split())
        self._other_kinds = {key.kind for key in self._others}

    def likely_kinds(self, names: Sequence[str]) -> set[str]:
        """The kinds of key to ask for, found without trying every hashed line."""
        named = (self._named[name] for name in names if name in self._named)
        return {key.kind for key in next(named, ())} or self._other_kinds

    def keys(self, names: Sequence[str]) -> list[HostKey]:
        for name in names:
            others = [key for key in self._others if self._among_others(name, key)]
            if keys := self._named.get(name, []) + others:
                return keys
        return []

    def trusts(self, names: Sequence[str], key: HostKey) -> bool:
        if key in self._revoked:
            return False
        first = names[0]
        quickly = key in self._named.get(first, ()) or self._among_others(first, key)
        return quickly or key in self.keys(names)

    def refusal(self, names: Sequence[str], key: HostKey) -> FaultError:
        if key in self._revoked:
            return faults.revoked_host_key()
        if any(entry.names(name) for entry in self._authorities for name in names):
            return faults.needs_openssh("a host key under @cert-authority", "untrusted")
        return faults.changed_host_key() if self.keys(names) else faults.unknown_host_key()

    def _among_others(self, name: str, key: HostKey) -> bool:
        return any(entry.names(name) for entry in self._others.get(key, ()))

    def _add(self, fields: list[str]) -> None:
        marker = fields.pop(0) if fields and fields[0][0] in "@#" else ""
        names, kind, encoded = fields[:3]
        key = HostKey(kind, binascii.a2b_base64(encoded))
        if marker == "@revoked":
            self._revoked.add(key)
        elif marker == "@cert-authority":
            self._authorities.append(_entry(names, key))
        elif marker:
            return
        elif names.startswith("|") or is_pattern(names):
            entry = _entry(names, key)
            self._others[key].append(entry)
        else:
            for name in names.lower().split(","):
                self._named[name].append(key)


def load_known_hosts(paths: tuple[str, ...]) -> KnownHosts:
    return _load(paths, versions(paths))


@lru_cache(maxsize=16)
def _load(paths: tuple[str, ...], _: Hashable) -> KnownHosts:
    readable = (Path(path) for path in paths if os.access(path, os.R_OK))
    return KnownHosts(line for path in readable for line in read_ssh_file(path).splitlines())


def _entry(names: str, key: HostKey) -> _Entry:
    if not names.startswith("|1|"):
        return _Entry(key, names.lower().split(","))
    salt, digest = map(binascii.a2b_base64, names[3:].split("|"))
    return _Entry(key, salt=salt, digest=digest)
