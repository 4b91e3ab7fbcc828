"""The calls. Each takes the request's values, then the names in its path."""

from collections.abc import Iterable
from dataclasses import dataclass

from servers.json_http import Json
from servers.standin import backend, errors, providers
from servers.standin.entities import Catalog, Metalake

# Requests run concurrently with no lock: each change is one dictionary operation.
_metalakes: dict[str, Metalake] = {}


@dataclass(frozen=True)
class Call:
    query: dict[str, str]
    body: Json

    def flag(self, name: str) -> bool:
        return self.query.get(name, "").lower() == "true"


def version(_: Call) -> Json:
    return {"version": {"version": "1.3.0", "compileDate": "unknown", "gitCommit": "stand-in"}}


def list_metalakes(_: Call) -> Json:
    return {"metalakes": [metalake.json() for metalake in list(_metalakes.values())]}


def create_metalake(call: Call) -> Json:
    created = Metalake(call.body)
    if _metalakes.setdefault(created.name, created) is not created:
        raise errors.exists("Metalake", created.name)
    return {"metalake": created.json()}


def load_metalake(_: Call, metalake: str) -> Json:
    return {"metalake": _metalake(metalake).json()}


def set_metalake(call: Call, metalake: str) -> Json:
    _metalake(metalake).in_use = bool(call.body["inUse"])
    return {}


def drop_metalake(call: Call, metalake: str) -> Json:
    found = _metalakes.get(metalake)
    if found and not call.flag("force"):
        if found.in_use:
            raise errors.in_use("Metalake", metalake)
        if found.catalogs:
            reason = f"Metalake {metalake} has catalogs, please drop them first or use force option"
            raise errors.ApiError(errors.Kind.NOT_EMPTY, "NonEmptyMetalakeException", reason)
    return {"dropped": _metalakes.pop(metalake, None) is not None}


def list_catalogs(call: Call, metalake: str) -> Json:
    catalogs = _catalogs(metalake).copy()
    if call.flag("details"):
        return {"catalogs": [catalog.json() for catalog in catalogs.values()]}
    return _identifiers([metalake], catalogs)


def create_catalog(call: Call, metalake: str) -> Json:
    catalogs = _catalogs(metalake)
    created = Catalog(call.body)
    if catalogs.setdefault(created.name, created) is not created:
        raise errors.exists("Catalog", f"{metalake}.{created.name}")
    return {"catalog": created.json()}


def load_catalog(_: Call, metalake: str, catalog: str) -> Json:
    return {"catalog": _catalog(metalake, catalog).json()}


def alter_catalog(call: Call, metalake: str, catalog: str) -> Json:
    found = _enabled_catalog(metalake, catalog)
    found.alter(call.body["updates"])
    return {"catalog": found.json()}


def set_catalog(call: Call, metalake: str, catalog: str) -> Json:
    _catalog(metalake, catalog).in_use = bool(call.body["inUse"])
    return {}


def drop_catalog(call: Call, metalake: str, catalog: str) -> Json:
    catalogs = _catalogs(metalake) if metalake in _metalakes else {}
    found = catalogs.get(catalog)
    if found and found.in_use and not call.flag("force"):
        raise errors.in_use("Catalog", f"{metalake}.{catalog}")
    return {"dropped": catalogs.pop(catalog, None) is not None}


def credentials(_: Call, metalake: str, catalog: str) -> Json:
    return {"credentials": providers.credentials(_catalog(metalake, catalog).properties)}


def list_schemas(_: Call, metalake: str, catalog: str) -> Json:
    return _identifiers([metalake, catalog], backend.schemas(_enabled_catalog(metalake, catalog)))


def list_tables(_: Call, metalake: str, catalog: str, schema: str) -> Json:
    names = backend.tables(_enabled_catalog(metalake, catalog), schema)
    return _identifiers([metalake, catalog, schema], names)


def _metalake(name: str) -> Metalake:
    if (found := _metalakes.get(name)) is None:
        raise errors.missing("Metalake", name)
    return found


def _catalogs(metalake: str) -> dict[str, Catalog]:
    found = _metalake(metalake)
    if not found.in_use:
        raise errors.not_in_use("Metalake", metalake)
    return found.catalogs


def _catalog(metalake: str, name: str) -> Catalog:
    if metalake not in _metalakes or (found := _catalogs(metalake).get(name)) is None:
        raise errors.missing("Catalog", f"{metalake}.{name}")
    return found


def _enabled_catalog(metalake: str, name: str) -> Catalog:
    found = _catalog(metalake, name)
    if not found.in_use:
        raise errors.not_in_use("Catalog", f"{metalake}.{name}")
    return found


def _identifiers(namespace: list[str], names: Iterable[str]) -> Json:
    return {"identifiers": [{"namespace": namespace, "name": name} for name in names]}
