"""Ports and probes, on loopback only."""

import http.client
import random
import socket
from contextlib import closing

from servers.errors import HarnessError

HOST = "127.0.0.1"

# Below the ephemeral range, so that no outgoing connection takes a port before its server binds it.
_untried_ports = random.sample(range(20000, 32000), 1000)


def free_port() -> int:
    while _untried_ports:
        port = _untried_ports.pop()
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        return port
    raise HarnessError(f"found no free port on {HOST}")


def is_listening(port: int) -> bool:
    try:
        socket.create_connection((HOST, port), timeout=2).close()
    except OSError:
        return False
    return True


def answers_ok(port: int, path: str) -> bool:
    with closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status == http.HTTPStatus.OK
        except OSError, http.client.HTTPException:
            return False
