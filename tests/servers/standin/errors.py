"""Gravitino's errors: an HTTP status, a code, and the name of a Java exception."""

from enum import Enum

from servers.json_http import Json


class Kind(Enum):
    ILLEGAL_ARGUMENT = 400, 1001
    INTERNAL = 500, 1002
    NOT_FOUND = 404, 1003
    ALREADY_EXISTS = 409, 1004
    NOT_EMPTY = 409, 1005
    UNSUPPORTED = 405, 1006
    FORBIDDEN = 403, 1008
    NOT_IN_USE = 409, 1009
    IN_USE = 409, 1010
    UNAUTHORIZED = 401, 1011


class ApiError(Exception):
    def __init__(self, kind: Kind, exception: str, reason: str) -> None:
        super().__init__(reason)
        self.kind = kind
        self.exception = exception

    def response(self, context: str) -> tuple[int, Json]:
        status, code = self.kind.value
        return status, {
            "code": code,
            "type": self.exception,
            "message": f"{context}, reason [{self}]",
            "stack": [f"{self.exception}: {self}"],
        }


def illegal(reason: str) -> ApiError:
    return ApiError(Kind.ILLEGAL_ARGUMENT, "IllegalArgumentException", reason)


def internal(reason: str) -> ApiError:
    return ApiError(Kind.INTERNAL, "RuntimeException", reason)


def backend_down(reason: str) -> ApiError:
    """Gravitino keeps its "connection failed" code for calls on the catalog itself."""
    return ApiError(Kind.INTERNAL, "ConnectionFailedException", reason)


def forbidden(reason: str) -> ApiError:
    return ApiError(Kind.FORBIDDEN, "ForbiddenException", reason)


def unauthorized(reason: str) -> ApiError:
    return ApiError(Kind.UNAUTHORIZED, "UnauthorizedException", reason)


def unsupported(what: str) -> ApiError:
    reason = f"The Gravitino stand-in does not implement {what}"
    return ApiError(Kind.UNSUPPORTED, "UnsupportedOperationException", reason)


def missing(entity: str, name: str) -> ApiError:
    return ApiError(Kind.NOT_FOUND, f"NoSuch{entity}Exception", f"{entity} {name} does not exist")


def exists(entity: str, name: str) -> ApiError:
    reason = f"{entity} {name} already exists"
    return ApiError(Kind.ALREADY_EXISTS, f"{entity}AlreadyExistsException", reason)


def not_in_use(entity: str, name: str) -> ApiError:
    reason = f"{entity} {name} is not in use, please enable it first"
    return ApiError(Kind.NOT_IN_USE, f"{entity}NotInUseException", reason)


def in_use(entity: str, name: str) -> ApiError:
    reason = f"{entity} {name} is in use, please disable it first or use force option"
    return ApiError(Kind.IN_USE, f"{entity}InUseException", reason)
