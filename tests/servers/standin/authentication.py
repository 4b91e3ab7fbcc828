"""Simple, basic and OAuth2 authentication. A user's password or secret is `secret-of-<name>`."""

import base64
import json
import secrets
import time
from http import HTTPStatus
from urllib.parse import parse_qsl

from servers.json_http import Json
from servers.standin import errors

_TOKEN_SECONDS = 3

# Each token's user, and when it expires.
_tokens: dict[str, tuple[str, float]] = {}


def user(variant: str, header: str) -> str:
    scheme, _, value = header.partition(" ")
    if variant == "oauth":
        name, expires = _tokens.get(value, ("", 0))
        if scheme != "Bearer" or expires < time.time():
            raise errors.unauthorized("JWT parse error")
        return name
    pair = base64.b64decode(value).decode() if scheme == "Basic" else ""
    name, _, password = pair.partition(":")
    if variant == "basic" and password != f"secret-of-{name}":
        raise errors.unauthorized("Invalid username or password")
    return name or "anonymous"


def issue_token(body: bytes) -> tuple[int, Json]:
    """The client credentials grant of RFC 6749. The client's id is the user's name."""
    form = dict(parse_qsl(body.decode()))
    name = form.get("client_id", "")
    if form.get("grant_type") != "client_credentials" or not form.get("scope"):
        return HTTPStatus.BAD_REQUEST, {"error": "invalid_request"}
    if form.get("client_secret") != f"secret-of-{name}":
        # Careless on purpose: no client may show this.
        return HTTPStatus.UNAUTHORIZED, {"error": "invalid_client", "error_description": str(form)}
    expires = time.time() + _TOKEN_SECONDS
    claims = base64.urlsafe_b64encode(json.dumps({"sub": name, "exp": int(expires)}).encode())
    token = f"secret-token.{claims.decode().rstrip('=')}.{secrets.token_hex(8)}"
    _tokens[token] = name, expires
    issued = {"access_token": token, "token_type": "bearer", "expires_in": _TOKEN_SECONDS}
    return HTTPStatus.OK, issued
