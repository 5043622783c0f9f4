"""TCP connections on which neither end waits for a delayed acknowledgement, which takes 40 ms."""

import socket


class _Acknowledging(socket.socket):
    """Until its first session starts, sshd holds back a packet while one is unacknowledged."""

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        # Linux forgets the setting as data flows.
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return super().recv(size, flags)


def dial(address: str, port: int, timeout_s: float) -> socket.socket:
    plug = socket.create_connection((address, port), timeout_s)
    plug.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_QUICKACK"):
        plug = _Acknowledging(fileno=plug.detach())
        plug.settimeout(timeout_s)
    return plug
