"""Asking a daemon."""

import socket
import struct

from reconciler.allocator.request import Request
from reconciler.allocator.wire import decode_reply, encode_request
from reconciler.model.allocation import Allocation
from reconciler.model.errors import FailedError

TIMEOUT_S = 600


def ask(host: str, port: int, request: Request) -> Allocation:
    try:
        with socket.create_connection((host, port), TIMEOUT_S) as connection:
            connection.sendall(encode_request(request))
            with connection.makefile("rb") as reply:
                return decode_reply(reply.read)
    except OSError as error:
        raise FailedError(f"No answer from {host}:{port}: {error.strerror or error}.") from None
    except struct.error:
        raise FailedError(f"{host}:{port} did not send a whole allocator reply.") from None
