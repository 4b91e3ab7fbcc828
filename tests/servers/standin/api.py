"""The calls on metalakes and catalogs. Each takes the request, then the names in its path."""

from collections.abc import Iterable

from servers.json_http import Json
from servers.standin import errors, providers
from servers.standin.access import Rights
from servers.standin.call import Call
from servers.standin.entities import Catalog, Metalake
from servers.standin.settings import SERVICE_ADMIN

# Requests run concurrently with no lock: each change is one dictionary operation.
metalakes: dict[str, Metalake] = {}


def version(call: Call) -> Json:
    number = "1.1.0" if call.variant == "v1.1" else "1.3.0"
    return {"version": {"version": number, "compileDate": "unknown", "gitCommit": "stand-in"}}


def list_metalakes(call: Call) -> Json:
    own = [found for found in list(metalakes.values()) if call.user in found.access.users]
    return {"metalakes": [metalake.json() for metalake in own]}


def create_metalake(call: Call) -> Json:
    if call.user != SERVICE_ADMIN:
        raise errors.forbidden("Only service admins can create metalakes")
    created = Metalake(call.body, call.user)
    if metalakes.setdefault(created.name, created) is not created:
        raise errors.exists("Metalake", created.name)
    return {"metalake": created.json()}


def load_metalake(call: Call, metalake: str) -> Json:
    rights(call, metalake)
    return {"metalake": find_metalake(metalake).json()}


def set_metalake(call: Call, metalake: str) -> Json:
    _require_owner(call, metalake)
    find_metalake(metalake).in_use = bool(call.body["inUse"])
    return {}


def drop_metalake(call: Call, metalake: str) -> Json:
    _require_owner(call, metalake)
    found = find_metalake(metalake)
    if not call.flag("force"):
        if found.in_use:
            raise errors.in_use("Metalake", metalake)
        if found.catalogs:
            reason = f"Metalake {metalake} has catalogs, please drop them first or use force option"
            raise errors.ApiError(errors.Kind.NOT_EMPTY, "NonEmptyMetalakeException", reason)
    return {"dropped": metalakes.pop(metalake, None) is not None}


def list_catalogs(call: Call, metalake: str) -> Json:
    may = rights(call, metalake)
    catalogs = [it for it in list(_catalogs(metalake).values()) if may.load_catalog((it.name,))]
    if call.flag("details"):
        return {"catalogs": [catalog.json(call.variant) for catalog in catalogs]}
    return identifiers([metalake], (catalog.name for catalog in catalogs))


def create_catalog(call: Call, metalake: str) -> Json:
    _require_owner(call, metalake)
    catalogs = _catalogs(metalake)
    created = Catalog(call.body)
    if catalogs.setdefault(created.name, created) is not created:
        raise errors.exists("Catalog", f"{metalake}.{created.name}")
    find_metalake(metalake).access.owners[(created.name,)] = call.user
    return {"catalog": created.json(call.variant)}


def load_catalog(call: Call, metalake: str, catalog: str) -> Json:
    return {"catalog": _usable(call, metalake, catalog).json(call.variant)}


def alter_catalog(call: Call, metalake: str, catalog: str) -> Json:
    _require_owner(call, metalake, catalog)
    found = enabled_catalog(metalake, catalog)
    found.alter(call.body["updates"])
    return {"catalog": found.json(call.variant)}


def set_catalog(call: Call, metalake: str, catalog: str) -> Json:
    _usable(call, metalake, catalog).in_use = bool(call.body["inUse"])
    return {}


def drop_catalog(call: Call, metalake: str, catalog: str) -> Json:
    _require_owner(call, metalake, catalog)
    catalogs = _catalogs(metalake)
    found = catalogs.get(catalog)
    if found and found.in_use and not call.flag("force"):
        raise errors.in_use("Catalog", f"{metalake}.{catalog}")
    find_metalake(metalake).access.move((catalog,), None)
    return {"dropped": catalogs.pop(catalog, None) is not None}


def credentials(call: Call, metalake: str, catalog: str) -> Json:
    properties = _usable(call, metalake, catalog).properties
    return {"credentials": [] if call.variant == "v1.1" else providers.credentials(properties)}


def rights(call: Call, metalake: str) -> Rights:
    """With access control on, a missing metalake looks like a forbidden one."""
    if metalake not in metalakes:
        raise errors.forbidden(f"User '{call.user}' is not authorized on metadata '{metalake}'")
    return find_metalake(metalake).access.rights(call.user)


def find_metalake(name: str) -> Metalake:
    if (found := metalakes.get(name)) is None:
        raise errors.missing("Metalake", name)
    return found


def _require_owner(call: Call, metalake: str, *path: str) -> None:
    may = rights(call, metalake)
    may.require(may.owns(path), "manage")


def _usable(call: Call, metalake: str, catalog: str) -> Catalog:
    may = rights(call, metalake)
    may.require(may.load_catalog((catalog,)), "loadCatalog")
    return _catalog(metalake, catalog)


def _catalogs(metalake: str) -> dict[str, Catalog]:
    found = find_metalake(metalake)
    if not found.in_use:
        raise errors.not_in_use("Metalake", metalake)
    return found.catalogs


def _catalog(metalake: str, name: str) -> Catalog:
    if metalake not in metalakes or (found := _catalogs(metalake).get(name)) is None:
        raise errors.missing("Catalog", f"{metalake}.{name}")
    return found


def enabled_catalog(metalake: str, name: str) -> Catalog:
    found = _catalog(metalake, name)
    if not found.in_use:
        raise errors.not_in_use("Catalog", f"{metalake}.{name}")
    return found


def identifiers(namespace: list[str], names: Iterable[str]) -> Json:
    return {"identifiers": [{"namespace": namespace, "name": name} for name in names]}
