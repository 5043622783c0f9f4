"""The lock on a host: a shell that holds it for as long as we talk to it, and writes for us.

All writes go through that shell, so a run that has lost the lock can't make one.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from reconciler.engine.store import FREEZE, JOURNAL, Lock, LockedError
from reconciler.model.errors import FailedError
from reconciler.remote.commands import Command, Remote, Stream, StreamError

EXPIRY_S = 60
HEARTBEAT_S = 10
_TRUSTED_S = EXPIRY_S - 15
"""We stop writing well before the host would give the lock to someone else."""

# A request is a line, "VERB NAME SIZE", then SIZE bytes. Its answer is one line.
KEEPER = rf"""
umask 002
export LC_ALL=C
say() {{ printf '%s %s\n' "$1" "$(printf %s "$2" | tr '\n' ' ')"; }}
said=$({{ mkdir -p -- "$folder/{JOURNAL}" && cd -- "$folder" && : >>lock; }} 2>&1) ||
  {{ say error "$said"; exit; }}
cd -- "$folder" && exec 9>>lock
said=$(flock -n 9 2>&1) || {{
  # A run that has only just won the lock has yet to sign it.
  for _ in 1 2 3; do [ -n "$said" ] || [ -s lock ] || sleep 1; done
  if [ -n "$said" ]; then say error "$said"; else say taken "$(cat lock)"; fi
  exit
}}
printf '%s\n' "$holder" >lock 2>/dev/null
rm -f incoming
receive() {{
  timeout {EXPIRY_S} head -c "$size" | {{ cat >incoming; kept=$?; cat >/dev/null; exit $kept; }} &&
    [ "$(wc -c <incoming)" -eq "$size" ]
}}
put() {{ receive && sync incoming && mv -f incoming "$name" && sync .; }}
append() {{ receive && cat incoming >>"$name"; }}
# Few processes and no sync. tee takes all of its input even when it can't write.
jot() {{ timeout {EXPIRY_S} head -c "$size" | tee incoming >/dev/null && mv -f incoming "$name"; }}
delete() {{ rm -f "$name"; }}
ping() {{ :; }}
echo ok
while request=$(timeout {EXPIRY_S} sh -c 'read -r line && echo "$line"'); do
  set -- $request
  name=$2 size=$3
  [ "$1" != release ] || break
  if ! said=$("$1" 2>&1); then say error "$said"
  elif [ -e {FREEZE} ]; then echo frozen
  else echo ok
  fi
done
rm -f incoming
: >lock
exec 9>&-
[ "$1" != release ] || echo ok
"""


class KeeperLock(Lock):
    def __init__(self, stream: Stream, place: str) -> None:
        self._stream = stream
        self._place = place
        self._turn = threading.Lock()
        self._released = threading.Event()
        self._confirmed = time.monotonic()
        self._lost = ""
        self._unread = 0
        """Answers that nobody has waited for."""

    @classmethod
    @contextmanager
    def take(cls, remote: Remote, keeper: Command, place: str, if_down: str) -> Iterator[Lock]:
        """`if_down` ends the message for a host that can't be reached."""
        try:
            stream = remote.open(keeper)
        except StreamError as error:
            raise FailedError(f"The lock at {place} can't be taken: {error}{if_down}") from error
        with closing(stream):
            lock = cls(stream, place)
            lock._greet()
            threading.Thread(target=lock._beat, daemon=True).start()
            try:
                yield lock
            finally:
                lock._release()

    def held(self) -> bool:
        if not self._lost and time.monotonic() - self._confirmed > _TRUSTED_S:
            self._lost = f"no heartbeat was answered for {_TRUSTED_S} s"
        return not self._lost

    def renew(self) -> None:
        self._ask("ping")

    def put(self, name: str, data: bytes) -> None:
        self._ask("put", name, data)

    def append(self, name: str, data: bytes) -> None:
        self._ask("append", name, data)

    def delete(self, name: str) -> None:
        self._ask("delete", name)

    def jot(self, name: str, data: bytes, *, append: bool = False) -> None:
        with self._turn:
            try:
                if self.held():
                    self._send("append" if append else "jot", name, data)
                    self._unread += 1
            except StreamError as error:
                self._lost = str(error)

    def _send(self, verb: str, name: str, data: bytes) -> None:
        self._stream.send(f"{verb} {name} {len(data)}\n".encode() + data, _TRUSTED_S)

    def _greet(self) -> None:
        try:
            word, detail = self._answer()
        except StreamError as error:
            word, detail = "error", str(error)
        if word == "taken":
            raise LockedError(detail)
        if word != "ok":
            raise FailedError(
                f"The lock at {self._place} can't be taken: {detail}. Give this account write "
                "access there, set ansible_become, or name another place under `state`."
            )

    def _answer(self) -> tuple[str, str]:
        line = self._stream.readline(_TRUSTED_S).decode(errors="replace")
        word, _, detail = line.strip().partition(" ")
        return word, detail

    def _ask(self, verb: str, name: str = "-", data: bytes = b"") -> None:
        with self._turn:
            asked = time.monotonic()
            try:
                if self.held():
                    self._send(verb, name, data)
                    for _ in range(self._unread + 1):
                        word, detail = self._answer()
                    self._unread = 0
            except StreamError as error:
                self._lost = str(error)
            if self._lost:
                raise FailedError(f"The lock at {self._place} was lost: {self._lost}.")
            self._confirmed = asked
            if word not in ("ok", "frozen"):
                raise FailedError(f"{self._place}{name} can't be written: {detail}")
            self.frozen = word == "frozen"

    def _beat(self) -> None:
        # After a failure `held` says no, and the next write says why.
        with suppress(FailedError):
            while not self._released.wait(HEARTBEAT_S):
                self.renew()

    def _release(self) -> None:
        """Wait until the lock is free, so that a run started right after this one gets it."""
        self._released.set()
        with suppress(FailedError):
            self._ask("release")
        self._lost = "it was released"
