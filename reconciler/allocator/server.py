"""The daemon: one request and one reply on each TCP connection."""

import asyncio
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from reconciler.allocator.wire import FIELDS, MAX_REQUEST, encode_failure
from reconciler.allocator.worker import reply_to
from reconciler.model.errors import FailedError

MAX_UNFINISHED = 256
"""Past this many connections that are yet to send a request, the oldest is dropped."""
MAX_QUEUED = 256
_LINGER_S = 1


class Daemon:
    def __init__(self, root: Path, request_s: float, work_s: float) -> None:
        self._root, self._request_s, self._work_s = root.resolve(), request_s, work_s
        self._workers = ThreadPoolExecutor(max(4, os.cpu_count() or 1))
        self._unfinished: dict[asyncio.StreamWriter, None] = {}
        self._clients: set[asyncio.Task[None]] = set()
        self._queued = 0

    def serve(self, host: str, port: int, ready: Callable[[int], None]) -> None:
        """Until SIGINT or SIGTERM; requests that have arrived are answered first."""
        with self._workers:
            asyncio.run(self._serve(host, port, ready))

    async def _serve(self, host: str, port: int, ready: Callable[[int], None]) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        try:
            server = await asyncio.start_server(self._accept, host, port)
        except OSError as error:
            raise FailedError(f"Can't listen on {host}:{port}: {error.strerror}.") from None
        ready(server.sockets[0].getsockname()[1])
        await stop.wait()
        server.close()
        for writer in self._unfinished:
            writer.transport.abort()
        await asyncio.gather(*self._clients)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._unfinished) >= MAX_UNFINISHED:
            oldest = next(iter(self._unfinished))
            del self._unfinished[oldest]
            oldest.transport.abort()
        self._unfinished[writer] = None
        task = asyncio.create_task(self._converse(reader, writer))
        self._clients.add(task)
        task.add_done_callback(self._clients.discard)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):  # the client has gone, or is too slow to take its reply
            try:
                request = await self._receive(reader)
            except ValueError as error:
                reply = encode_failure(str(error))
            else:
                self._unfinished.pop(writer, None)
                reply = await self._work(request)
            await self._send(reply, reader, writer)
        self._unfinished.pop(writer, None)
        writer.transport.abort()

    async def _receive(self, reader: asyncio.StreamReader) -> bytes:
        request, fields = bytearray(), 0
        with suppress(TimeoutError):
            async with asyncio.timeout(self._request_s):
                while fields < FIELDS:
                    if len(request) == MAX_REQUEST:
                        raise ValueError(f"The request is longer than {MAX_REQUEST:,} bytes.")
                    if not (data := await reader.read(MAX_REQUEST - len(request))):
                        raise ValueError(f"The request ended after {fields} of {FIELDS} fields.")
                    request += data
                    fields += data.count(0)
                return bytes(request)
        raise ValueError(
            f"The request had {fields} of {FIELDS} fields after {self._request_s:g} s."
        )

    async def _work(self, request: bytes) -> bytes:
        if self._queued >= MAX_QUEUED:
            return encode_failure("The server is busy. Try again later.")
        self._queued += 1
        try:
            job = self._workers.submit(reply_to, request, self._root, self._work_s)
            return await asyncio.wrap_future(job)
        finally:
            self._queued -= 1

    async def _send(
        self, reply: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        writer.transport.set_write_buffer_limits(0)
        writer.write(reply)
        await asyncio.wait_for(writer.drain(), self._work_s)
        writer.write_eof()
        # Closing with input unread resets the connection, and the client would lose the reply.
        async with asyncio.timeout(_LINGER_S):
            while await reader.read(MAX_REQUEST):
                pass
