"""Hive tables, over Thrift."""

from typing import Any

from pymetastore.hive_metastore import ttypes

from servers.json_http import Json
from servers.standin import errors
from servers.standin.backends import types
from servers.standin.backends.base import column, update_properties
from servers.standin.backends.metastore import OnMetastore, is_iceberg

_TYPES = types.SAME | {
    "byte": "tinyint",
    "short": "smallint",
    "integer": "int",
    "long": "bigint",
    "timestamp": "timestamp",
}
_SERDE_PARAMETER = "serde.parameter."
_CLASS_KEYS = ("input-format", "output-format", "serde-lib")
_IO, _SERDE = "org.apache.hadoop.hive.ql.io", "org.apache.hadoop.hive.serde2"
_CLASSES = {
    "TEXTFILE": (
        "org.apache.hadoop.mapred.TextInputFormat",
        f"{_IO}.HiveIgnoreKeyTextOutputFormat",
        f"{_SERDE}.lazy.LazySimpleSerDe",
    ),
    "ORC": (f"{_IO}.orc.OrcInputFormat", f"{_IO}.orc.OrcOutputFormat", f"{_IO}.orc.OrcSerde"),
    "PARQUET": (
        f"{_IO}.parquet.MapredParquetInputFormat",
        f"{_IO}.parquet.MapredParquetOutputFormat",
        f"{_IO}.parquet.serde.ParquetHiveSerDe",
    ),
}


class Hive(OnMetastore):
    reserved = ("comment", "numFiles", "totalSize", "EXTERNAL", "transient_lastDdlTime")
    immutable = ("location", "table-type", "format", "serde-name", *_CLASS_KEYS)

    def tables(self, schema: str) -> list[str]:
        list_all = self.properties.get("list-all-tables", "").lower() == "true"
        return sorted(
            record.tableName
            for record in self.records(schema)
            if record.tableType != "VIRTUAL_VIEW" and (list_all or not is_iceberg(record))
        )

    def table(self, schema: str, name: str) -> Json | None:
        record = self.record(schema, name)
        if record is None or record.tableType == "VIRTUAL_VIEW":
            return None
        storage, serde, keys = record.sd, record.sd.serdeInfo, record.partitionKeys
        classes = storage.inputFormat, storage.outputFormat, serde.serializationLib
        return {
            "comment": record.parameters.get("comment"),
            "columns": [
                column(field.name, types.from_name(field.type, _TYPES), field.comment)
                for field in storage.cols + keys
            ],
            "partitioning": [{"strategy": "identity", "fieldName": [key.name]} for key in keys],
            "properties": record.parameters
            | {"table-type": record.tableType, "location": storage.location}
            | dict(zip(_CLASS_KEYS, classes, strict=True))
            | {_SERDE_PARAMETER + key: value for key, value in serde.parameters.items()},
        }

    def create_table(self, schema: str, name: str, request: Json) -> None:
        fields = [_field(given) for given in request["columns"]]
        partitioning = request.get("partitioning") or []
        if any(part["strategy"] != "identity" for part in partitioning):
            raise errors.illegal("Hive partition only supports identity transform")
        stored = len(fields) - len(partitioning)
        if [[f.name] for f in fields[stored:]] != [
            [p["fieldName"][0].lower()] for p in partitioning
        ]:
            raise errors.illegal("The partition field must be placed at the end of the columns")

        given: dict[str, str] = request["properties"]
        if (defaults := _CLASSES.get(given.get("format", "TEXTFILE").upper())) is None:
            raise errors.unsupported(f"the format {given['format']}")
        reader, writer, serde = map(given.get, _CLASS_KEYS, defaults, strict=True)
        for_serde = {key: value for key, value in given.items() if key.startswith(_SERDE_PARAMETER)}
        table_type = given.get("table-type", "MANAGED_TABLE").upper()
        parameters = {k: v for k, v in given.items() if k not in (*self.immutable, *for_serde)}
        parameters["EXTERNAL"] = str(table_type == "EXTERNAL_TABLE").upper()
        if request.get("comment") is not None:
            parameters["comment"] = request["comment"]
        storage = ttypes.StorageDescriptor(
            cols=fields[:stored],
            location=given.get("location"),
            inputFormat=reader,
            outputFormat=writer,
            serdeInfo=ttypes.SerDeInfo(
                name, serde, {k.removeprefix(_SERDE_PARAMETER): v for k, v in for_serde.items()}
            ),
        )
        record = ttypes.Table(
            name, schema, sd=storage, partitionKeys=fields[stored:], parameters=parameters
        )
        record.tableType = table_type
        self.check_absent(schema, name)
        with self.connect() as client:
            client.create_table(record)

    def alter_table(self, schema: str, name: str, updates: list[Json]) -> None:
        record = self.record(schema, name)
        update_properties(record.parameters, updates)
        with self.connect() as client:
            client.alter_table(schema, name, record)

    def rename_table(self, old: tuple[str, ...], new: tuple[str, ...]) -> None:
        self.check_absent(*new)
        record = self.record(*old)
        record.dbName, record.tableName = new
        with self.connect() as client:
            client.alter_table(*old, record)

    def drop_table(self, schema: str, name: str, purge: bool) -> None:
        external = self.record(schema, name).tableType == "EXTERNAL_TABLE"
        if purge and external:
            raise errors.unsupported("purging an external Hive table, and nor does Gravitino")
        with self.connect() as client:
            client.drop_table(schema, name, not external)


def _field(given: Json) -> Any:
    if not given.get("nullable", True):
        raise errors.illegal("The NOT NULL constraint for column is only supported since Hive 3.0")
    name = types.to_name(given["type"], _TYPES, ("decimal", "varchar", "char"))
    return ttypes.FieldSchema(given["name"].lower(), name, given.get("comment"))
