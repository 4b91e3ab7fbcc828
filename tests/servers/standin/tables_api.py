"""The calls on schemas and tables. As in Gravitino, access is checked before anything else."""

import re
import secrets

from servers.json_http import Json
from servers.standin import api, backends, errors
from servers.standin.access import Path, Rights
from servers.standin.backends.base import Backend
from servers.standin.call import Call
from servers.standin.entities import audit

_IDENTIFIER = "gravitino.identifier"
_NO_DISTRIBUTION = {"strategy": "none", "number": 0, "funcArgs": []}


def list_schemas(call: Call, metalake: str, catalog: str) -> Json:
    rights = api.rights(call, metalake)
    rights.require(rights.load_catalog((catalog,)), "listSchemas")
    names = _backend(metalake, catalog).schemas()
    return api.identifiers(
        [metalake, catalog], (n for n in names if rights.see_schema((catalog, n)))
    )


def create_schema(call: Call, metalake: str, catalog: str) -> Json:
    rights, path = _target(call, metalake, catalog, call.body["name"])
    rights.require(rights.create_schema(path), "createSchema")
    backend = _backend(metalake, catalog)
    _check_name("schema", path[1])
    if path[1] in backend.schemas():
        raise errors.exists("Schema", path[1])
    backend.create_schema(path[1], call.body.get("comment"), _new_properties(call, ()))
    rights.access.owners[path] = call.user
    return _schema(backend, path)


def load_schema(call: Call, metalake: str, *names: str) -> Json:
    rights, path = _target(call, metalake, *names)
    rights.require(rights.load_schema(path), "loadSchema")
    return _schema(_with_schema(metalake, path), path)


def alter_schema(call: Call, metalake: str, *names: str) -> Json:
    rights, path = _target(call, metalake, *names)
    rights.require(rights.manage(path), "alterSchema")
    backend = _with_schema(metalake, path)
    backend.alter_schema(path[1], _updates(call, ()))
    return _schema(backend, path)


def drop_schema(call: Call, metalake: str, *names: str) -> Json:
    rights, path = _target(call, metalake, *names)
    rights.require(rights.manage(path), "dropSchema")
    backend = _backend(metalake, path[0])
    if call.flag("cascade"):
        raise errors.unsupported("cascading")
    if found := path[1] in backend.schemas():
        backend.drop_schema(path[1])
    rights.access.move(path, None)
    return {"dropped": found}


def list_tables(call: Call, metalake: str, *names: str) -> Json:
    rights, path = _target(call, metalake, *names)
    rights.require(rights.load_schema(path), "listTables")
    tables = _with_schema(metalake, path).tables(path[1])
    return api.identifiers([metalake, *path], (t for t in tables if rights.see_table((*path, t))))


def create_table(call: Call, metalake: str, *names: str) -> Json:
    rights, path = _target(call, metalake, *names, call.body.get("name") or "")
    rights.require(rights.create_table(path[:2]), "createTable")
    _require_field(call.body, "name")
    _check_name("table", path[2])
    backend = _with_schema(metalake, path)
    request = call.body | {"properties": _new_properties(call, backend.reserved)}
    backend.create_table(path[1], path[2], request)
    rights.access.owners[path] = call.user
    return _table(backend, path)


def load_table(call: Call, metalake: str, *names: str) -> Json:
    rights, path = _target(call, metalake, *names)
    modify = "MODIFY_TABLE" in call.query.get("privileges", "") and call.variant != "v1.1"
    rights.require(rights.modify_table(path) if modify else rights.load_table(path), "loadTable")
    return _table(_backend(metalake, path[0]), path)


def alter_table(call: Call, metalake: str, *names: str) -> Json:
    rights, path = _target(call, metalake, *names)
    rights.require(rights.modify_table(path), "alterTable")
    backend = _backend(metalake, path[0])
    updates = _updates(call, backend.reserved + backend.immutable)
    _table(backend, path)
    match updates:
        case [{"@type": "rename", "newName": table} as rename]:
            _, new = _target(call, metalake, path[0], rename.get("newSchemaName") or path[1], table)
            backend.rename_table(path[1:], new[1:])
            rights.access.move(path, new)
            return _table(backend, new)
        case _:
            backend.alter_table(path[1], path[2], updates)
            return _table(backend, path)


def drop_table(call: Call, metalake: str, *names: str) -> Json:
    rights, path = _target(call, metalake, *names)
    rights.require(rights.manage(path), "dropTable")
    backend = _backend(metalake, path[0])
    if found := backend.table(path[1], path[2]) is not None:
        backend.drop_table(path[1], path[2], call.flag("purge"))
    rights.access.move(path, None)
    return {"dropped": found}


def _target(call: Call, metalake: str, catalog: str, *names: str) -> tuple[Rights, Path]:
    """Only a Hive catalog's names are known to have no case."""
    rights = api.rights(call, metalake)
    found = api.find_metalake(metalake).catalogs.get(catalog)
    is_hive = found is not None and found.provider == "hive"
    return rights, (catalog, *(name.lower() if is_hive else name for name in names))


def _backend(metalake: str, catalog: str) -> Backend:
    return backends.of(api.enabled_catalog(metalake, catalog))


def _with_schema(metalake: str, path: Path) -> Backend:
    backend = _backend(metalake, path[0])
    if backend.schema(path[1]) is None:
        raise errors.missing("Schema", path[1])
    return backend


def _schema(backend: Backend, path: Path) -> Json:
    return {"schema": _shown(backend.schema(path[1]) or {}, path)}


def _table(backend: Backend, path: Path) -> Json:
    if (table := backend.table(path[1], path[2])) is None:
        raise errors.missing("Table", ".".join(path))
    empty: Json = {"partitioning": [], "sortOrders": [], "indexes": []}
    return {"table": empty | {"distribution": _NO_DISTRIBUTION} | _shown(table, path)}


def _shown(entity: Json, path: Path) -> Json:
    hidden = (_IDENTIFIER, "comment", "EXTERNAL")
    properties = {k: v for k, v in entity.get("properties", {}).items() if k not in hidden}
    return entity | {"name": path[-1], "properties": properties, "audit": audit()}


def _new_properties(call: Call, reserved: tuple[str, ...]) -> dict[str, str]:
    properties = call.body.get("properties") or {}
    if refused := [key for key in properties if key in (_IDENTIFIER, *reserved)]:
        raise errors.illegal(f"Properties are reserved and cannot be set: {refused}")
    return {**properties, _IDENTIFIER: f"gravitino.v1.uid{secrets.randbits(62)}"}


def _updates(call: Call, fixed: tuple[str, ...]) -> list[Json]:
    updates: list[Json] = call.body["updates"]
    for update in updates:
        if update["@type"] in ("setProperty", "removeProperty"):
            _require_field(update, "property")
            if (key := update["property"]) in (_IDENTIFIER, *fixed):
                raise errors.illegal(f"Property {key} is immutable or reserved, cannot be set")
    return updates


def _require_field(request: Json, field: str) -> None:
    if not (request.get(field) or "").strip():
        raise errors.illegal(f'"{field}" field is required and cannot be empty')


def _check_name(kind: str, name: str) -> None:
    if not re.fullmatch(r"\w[\w/=-]{0,63}", name, re.ASCII):
        raise errors.illegal(f"The {kind.upper()} name '{name}' is illegal.")
