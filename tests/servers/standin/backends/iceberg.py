"""Iceberg tables: read from their metadata files, changed by the test Spark."""

import http.client
import json
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from servers.json_http import Json
from servers.network import HOST
from servers.standin import errors, s3
from servers.standin.backends import types
from servers.standin.backends.base import column
from servers.standin.backends.metastore import OnMetastore, is_iceberg
from servers.standin.settings import settings

_TO_SPARK = types.SAME | {
    "integer": "int",
    "long": "bigint",
    "timestamp": "timestamp_ntz",
    "timestamp(6)": "timestamp_ntz",
    "timestamp_tz": "timestamp",
    "timestamp_tz(6)": "timestamp",
}
_FROM_ICEBERG = {"int": "integer", "timestamp": "timestamp(6)", "timestamptz": "timestamp_tz(6)"}
_DISTRIBUTION = "write.distribution-mode"


class Iceberg(OnMetastore):
    reserved = ("comment", "creator", "current-snapshot-id", "sort-order", _DISTRIBUTION)
    immutable = ("location", "format", "format-version", "provider")

    def tables(self, schema: str) -> list[str]:
        return sorted(record.tableName for record in self.records(schema) if is_iceberg(record))

    def table(self, schema: str, name: str) -> Json | None:
        record = self.record(schema, name)
        if record is None or not is_iceberg(record):
            return None
        metadata = json.loads(_read(record.parameters["metadata_location"]))
        fields = _pick(metadata["schemas"], "schema-id", metadata["current-schema-id"])
        spec = _pick(metadata["partition-specs"], "spec-id", metadata["default-spec-id"])
        names = {field["id"]: field["name"] for field in fields}
        properties = metadata.get("properties", {})
        derived = {"location": metadata["location"], "format-version": metadata["format-version"]}
        return {
            "comment": properties.get("comment"),
            "columns": [_column(field) for field in fields],
            "partitioning": [
                _partition(part["transform"], names[part["source-id"]])
                for part in spec
                if part["source-id"] in names and part["transform"] != "void"
            ],
            "properties": properties | {key: str(value) for key, value in derived.items()},
        }

    def create_table(self, schema: str, name: str, request: Json) -> None:
        self.check_absent(schema, name)
        properties = dict(request["properties"])
        parts = [_transform(part) for part in request.get("partitioning") or []]
        asked = (request.get("distribution") or {}).get("strategy", "none")
        properties[_DISTRIBUTION] = "hash" if parts and asked == "none" else asked
        columns = ", ".join(_definition(given["name"], given) for given in request["columns"])
        clauses = [
            f"CREATE TABLE ice.{_name(schema, name)} ({columns}) USING iceberg",
            f"PARTITIONED BY ({', '.join(parts)})" if parts else "",
            _comment(request),
            f"LOCATION {_text(properties.pop('location'))}" if "location" in properties else "",
            f"TBLPROPERTIES ({', '.join(f'{_text(k)}={_text(v)}' for k, v in properties.items())})",
        ]
        _spark(" ".join(clauses))

    def alter_table(self, schema: str, name: str, updates: list[Json]) -> None:
        _spark(*(_alteration(f"ice.{_name(schema, name)}", update) for update in updates))

    def rename_table(self, old: tuple[str, ...], new: tuple[str, ...]) -> None:
        self.check_absent(*new)
        _spark(f"ALTER TABLE ice.{_name(*old)} RENAME TO {_name(*new)}")

    def drop_table(self, schema: str, name: str, purge: bool) -> None:
        _spark(f"DROP TABLE ice.{_name(schema, name)} {'PURGE' if purge else ''}")


def _read(location: str) -> bytes:
    url = urlsplit(location)
    return s3.read(f"/{url.netloc}{url.path}") if url.netloc else Path(url.path).read_bytes()


def _pick(versions: list[Json], key: str, wanted: int) -> list[Json]:
    return list(next(version["fields"] for version in versions if version[key] == wanted))


def _column(field: Json) -> Json:
    return column(field["name"], _type(field["type"]), field.get("doc"), not field["required"])


def _type(iceberg: types.Type) -> types.Type:
    match iceberg:
        case {"type": "list", "element": element}:
            return types.list_of(_type(element))
        case {"type": "map", "key": key, "value": value}:
            return types.map_of(_type(key), _type(value))
        case {"type": "struct", "fields": list(fields)}:
            return {"type": "struct", "fields": [_column(field) for field in fields]}
    return _FROM_ICEBERG.get(str(iceberg), str(iceberg).replace(" ", ""))


def _partition(transform: str, name: str) -> Json:
    match transform.rstrip("]").split("["):
        case ["bucket", count]:
            return {"strategy": "bucket", "numBuckets": int(count), "fieldNames": [[name]]}
        case ["truncate", width]:
            return {"strategy": "truncate", "width": int(width), "fieldName": [name]}
    return {"strategy": transform, "fieldName": [name]}


def _transform(part: Json) -> str:
    match part:
        case {"strategy": "identity", "fieldName": path}:
            return _name(*path)
        case {"strategy": "year" | "month" | "day" | "hour" as unit, "fieldName": path}:
            return f"{unit}s({_name(*path)})"
        case {"strategy": "bucket", "numBuckets": int(count), "fieldNames": [path]}:
            return f"bucket({count}, {_name(*path)})"
        case {"strategy": "truncate", "width": int(width), "fieldName": path}:
            return f"truncate({width}, {_name(*path)})"
    raise errors.illegal(f"Transform is not supported: {part}")


def _alteration(table: str, update: Json) -> str:
    field = _name(*update.get("fieldName", []))
    match update:
        case {"@type": "updateComment", "newComment": comment}:
            return f"COMMENT ON TABLE {table} IS {_text(comment)}"
        case {"@type": "setProperty", "property": key, "value": value}:
            clause = f"SET TBLPROPERTIES ({_text(key)}={_text(value)})"
        case {"@type": "removeProperty", "property": key}:
            clause = f"UNSET TBLPROPERTIES IF EXISTS ({_text(key)})"
        case {"@type": "addColumn", "fieldName": [name]}:
            clause = f"ADD COLUMN {_definition(name, update)} {_place(update.get('position'))}"
        case {"@type": "deleteColumn"}:
            clause = f"DROP COLUMN {field}"
        case {"@type": "renameColumn", "oldFieldName": path, "newFieldName": name}:
            clause = f"RENAME COLUMN {_name(*path)} TO {_name(name)}"
        case {"@type": "updateColumnType", "newType": new_type}:
            clause = f"ALTER COLUMN {field} TYPE {_spark_type(new_type)}"
        case {"@type": "updateColumnComment", "newComment": comment}:
            clause = f"ALTER COLUMN {field} COMMENT {_text(comment)}"
        case {"@type": "updateColumnNullability", "nullable": True}:
            clause = f"ALTER COLUMN {field} DROP NOT NULL"
        case {"@type": "updateColumnPosition", "newPosition": position}:
            clause = f"ALTER COLUMN {field} {_place(position)}"
        case _:
            raise errors.unsupported(f"the update {update['@type']} here")
    return f"ALTER TABLE {table} {clause}"


def _definition(name: str, given: Json) -> str:
    required = "" if given.get("nullable", True) else "NOT NULL"
    return f"{_name(name)} {_spark_type(given['type'])} {required} {_comment(given)}"


def _spark_type(data_type: types.Type) -> str:
    return types.to_name(data_type, _TO_SPARK, ("decimal",))


def _place(position: str | Json | None) -> str:
    if isinstance(position, dict):
        return f"AFTER {_name(position['after'])}"
    return "FIRST" if position == "first" else ""


def _comment(holder: Json) -> str:
    return f"COMMENT {_text(holder['comment'])}" if holder.get("comment") else ""


def _name(*parts: str) -> str:
    return ".".join(f"`{part.replace('`', '``')}`" for part in parts)


def _text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _spark(*statements: str) -> None:
    with closing(http.client.HTTPConnection(HOST, settings["spark_port"])) as connection:
        connection.request("POST", "/sql", json.dumps({"statements": statements}))
        if error := json.load(connection.getresponse()).get("error"):
            raise errors.illegal(error)
