"""The HTTP plumbing of the services that are written here."""

import json
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from servers.network import HOST

Json = dict[str, Any]


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: Message
    body: bytes


def serve(
    port: int, answer: Callable[[Request], tuple[int, Json]], tls: ssl.SSLContext | None = None
) -> None:
    """Answers requests concurrently, each with a status and a document, until killed."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def respond(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, document = answer(Request(self.command, self.path, self.headers, body))
            encoded = json.dumps(document).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(encoded)))
            self.end_headers()
            self.wfile.write(encoded)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    class Listener(ThreadingHTTPServer):
        # The default of 5 drops connections when many tests start together.
        request_queue_size = 128

    listener = Listener((HOST, port), Handler)
    if tls:
        listener.socket = tls.wrap_socket(
            listener.socket, server_side=True, do_handshake_on_connect=False
        )
    listener.serve_forever()
