"""A TCP address on the command line."""


def parse_address(text: str) -> tuple[str, int]:
    """From `HOST:PORT` or `[::1]:PORT`. A port alone is on loopback."""
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError(f'expected PORT or HOST:PORT, not "{text}".')
    return host.strip("[]") or "127.0.0.1", int(port)
