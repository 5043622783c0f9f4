"""Each request is worked on in a process of its own, which can be stopped and can fail alone."""

import multiprocessing
import resource
import signal
from contextlib import suppress
from math import ceil
from multiprocessing.connection import Connection
from pathlib import Path

from reconciler.allocator.allocate import answer
from reconciler.allocator.confinement import ConfinedFiles
from reconciler.allocator.wire import decode_request, encode_failure, encode_reply
from reconciler.model.errors import FailedError, InputError, describe

MEMORY_LIMIT = 4 << 30

# A plain fork would hold other clients' sockets open.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["__main__", __name__, "reconciler.allocator.metis"])


def reply_to(request: bytes, root: Path, seconds: float) -> bytes:
    ours, theirs = _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(target=_work, args=(request, root, seconds, theirs), daemon=True)
    with ours:
        with theirs:
            process.start()
        try:
            if not ours.poll(seconds):
                return encode_failure(f"The allocation took longer than {seconds:g} s.")
            return ours.recv_bytes()
        except EOFError:
            return encode_failure("The allocation ended without an answer.")
        finally:
            process.kill()
            process.join()


def _work(request: bytes, root: Path, seconds: float, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.alarm(ceil(seconds) + 5)  # in case the daemon is gone by then
    with suppress(ValueError):  # the limit is lower already
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    try:
        reply = encode_reply(answer(decode_request(request, root), ConfinedFiles(root)))
    except (ValueError, InputError, FailedError) as error:
        # The reply has room for 255 bytes, which a long root would use up.
        reply = encode_failure(str(error).replace(f"{root}/", ""))
    except Exception as error:
        reply = encode_failure(describe(error))
    pipe.send_bytes(reply)
