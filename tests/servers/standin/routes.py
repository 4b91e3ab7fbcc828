"""Maps a request to its call, and a failure to Gravitino's error document."""

import json
import re
import traceback
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import parse_qsl, unquote, urlsplit

from servers.json_http import Json, Request
from servers.standin import access_api, api, authentication, errors, tables_api
from servers.standin.call import Call

_NAME = "([^/]+)"
_METALAKE = f"/api/metalakes/{_NAME}"
_CATALOG = f"{_METALAKE}/catalogs/{_NAME}"
_SCHEMA = f"{_CATALOG}/schemas/{_NAME}"
_TABLE = f"{_SCHEMA}/tables/{_NAME}"
_OWNER = f"{_METALAKE}/owners/{_NAME}/{_NAME}"
_PERMISSIONS = f"{_METALAKE}/permissions"

# Under each of these first parts of a path, the stand-in is a server that is set up differently:
# with basic or OAuth2 authentication, with secrets masked, or as old as 1.1.
_VARIANT = "(?:/(basic|oauth|masked|v1.1))?"

_ROUTES: list[tuple[str, str, Callable[..., Json]]] = [
    ("GET", "/api/version", api.version),
    ("GET", "/api/authn/me", access_api.me),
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
    ("GET", f"{_CATALOG}/schemas", tables_api.list_schemas),
    ("POST", f"{_CATALOG}/schemas", tables_api.create_schema),
    ("GET", _SCHEMA, tables_api.load_schema),
    ("PUT", _SCHEMA, tables_api.alter_schema),
    ("DELETE", _SCHEMA, tables_api.drop_schema),
    ("GET", f"{_SCHEMA}/tables", tables_api.list_tables),
    ("POST", f"{_SCHEMA}/tables", tables_api.create_table),
    ("GET", _TABLE, tables_api.load_table),
    ("PUT", _TABLE, tables_api.alter_table),
    ("DELETE", _TABLE, tables_api.drop_table),
    ("POST", f"{_METALAKE}/users", access_api.add_user),
    ("POST", f"{_METALAKE}/roles", access_api.create_role),
    ("PUT", f"{_PERMISSIONS}/users/{_NAME}/(grant|revoke)", access_api.change_roles),
    (
        "PUT",
        f"{_PERMISSIONS}/roles/{_NAME}/{_NAME}/{_NAME}/(grant|revoke)",
        access_api.change_grants,
    ),
    ("GET", _OWNER, access_api.get_owner),
    ("PUT", _OWNER, access_api.set_owner),
]


def answer(request: Request) -> tuple[int, Json]:
    target = urlsplit(request.target)
    if target.path == "/oauth2/token":
        return authentication.issue_token(request.body)
    # A real server refuses these two before its API sees them, so with no error document.
    if not (parts := re.fullmatch(f"{_VARIANT}(/api/.*)", target.path)):
        return HTTPStatus.NOT_FOUND, {}
    if re.search(r"vnd\.gravitino\.v(?!1\+)", request.headers.get("Accept", "")):
        return HTTPStatus.NOT_ACCEPTABLE, {}

    try:
        return HTTPStatus.OK, {"code": 0} | _dispatch(request, parts[1] or "", parts[2])
    except errors.ApiError as error:
        failure = error
    except (KeyError, json.JSONDecodeError) as error:
        failure = errors.illegal(f"Malformed request: {error!r}")
    except Exception as error:
        traceback.print_exc()
        failure = errors.internal(repr(error))
    return failure.response(f"Failed to operate [{request.method} {target.path}]")


def _dispatch(request: Request, variant: str, path: str) -> Json:
    user = authentication.user(variant, request.headers.get("Authorization", ""))
    query = dict(parse_qsl(urlsplit(request.target).query))
    for method, pattern, handler in _ROUTES:
        if method == request.method and (names := re.fullmatch(f"{pattern}/?", path)):
            call = Call(user, variant, query, json.loads(request.body or "{}"))
            return handler(call, *map(unquote, names.groups()))
    raise errors.unsupported("this call")
