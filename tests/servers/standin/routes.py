"""Maps a request to its call, and a failure to Gravitino's error document."""

import json
import re
import traceback
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import parse_qsl, unquote, urlsplit

from servers.json_http import Json, Request
from servers.standin import api, errors

_NAME = "([^/]+)"
_METALAKE = f"/api/metalakes/{_NAME}"
_CATALOG = f"{_METALAKE}/catalogs/{_NAME}"

_ROUTES: list[tuple[str, str, Callable[..., Json]]] = [
    ("GET", "/api/version", api.version),
    ("GET", "/api/metalakes", api.list_metalakes),
    ("POST", "/api/metalakes", api.create_metalake),
    ("GET", _METALAKE, api.load_metalake),
    ("PATCH", _METALAKE, api.set_metalake),
    ("DELETE", _METALAKE, api.drop_metalake),
    ("GET", f"{_METALAKE}/catalogs", api.list_catalogs),
    ("POST", f"{_METALAKE}/catalogs", api.create_catalog),
    ("GET", _CATALOG, api.load_catalog),
    ("PUT", _CATALOG, api.alter_catalog),
    ("PATCH", _CATALOG, api.set_catalog),
    ("DELETE", _CATALOG, api.drop_catalog),
    ("GET", f"{_METALAKE}/objects/(?i:catalog)/{_NAME}/credentials", api.credentials),
    ("GET", f"{_CATALOG}/schemas", api.list_schemas),
    ("GET", f"{_CATALOG}/schemas/{_NAME}/tables", api.list_tables),
]


def answer(request: Request) -> tuple[int, Json]:
    target = urlsplit(request.target)
    # A real server refuses these two before its API sees them, so with no error document.
    if not target.path.startswith("/api/"):
        return HTTPStatus.NOT_FOUND, {}
    if re.search(r"vnd\.gravitino\.v(?!1\+)", request.headers.get("Accept", "")):
        return HTTPStatus.NOT_ACCEPTABLE, {}

    try:
        return HTTPStatus.OK, {"code": 0} | _dispatch(request)
    except errors.ApiError as error:
        failure = error
    except (KeyError, json.JSONDecodeError) as error:
        failure = errors.illegal(f"Malformed request: {error!r}")
    except Exception as error:
        traceback.print_exc()
        failure = errors.internal(repr(error))
    return failure.response(f"Failed to operate [{request.method} {target.path}]")


def _dispatch(request: Request) -> Json:
    target = urlsplit(request.target)
    for method, pattern, handler in _ROUTES:
        if method == request.method and (path := re.fullmatch(f"{pattern}/?", target.path)):
            call = api.Call(dict(parse_qsl(target.query)), json.loads(request.body or "{}"))
            return handler(call, *map(unquote, path.groups()))
    raise errors.unsupported("this call")
