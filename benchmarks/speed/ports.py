"""Addresses for several workers on one machine."""

import contextlib
import socket


def free_hosts(count: int) -> list[str]:
    """Distinct loopback addresses, as host:port, that were free a moment ago."""
    with contextlib.ExitStack() as stack:
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in free]
