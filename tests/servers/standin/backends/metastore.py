"""Schemas in a Hive metastore, for the Hive and the Iceberg backend."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from pymetastore.hive_metastore import ThriftHiveMetastore, ttypes
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport, TTransportException

from servers.json_http import Json
from servers.network import HOST
from servers.standin import errors
from servers.standin.backends.base import Backend, local_port, update_properties

_TIMEOUT_MS = 60_000


class OnMetastore(Backend):
    def __init__(self, uris: str, properties: dict[str, str]) -> None:
        self._uris = uris
        self.properties = properties

    def schemas(self) -> list[str]:
        with self.connect() as client:
            return list(client.get_all_databases())

    def schema(self, name: str) -> Json | None:
        with self.connect() as client, suppress(ttypes.NoSuchObjectException):
            found = client.get_database(name)
            properties = found.parameters | {"location": found.locationUri}
            return {"comment": found.description, "properties": properties}
        return None

    def create_schema(self, name: str, comment: str | None, properties: dict[str, str]) -> None:
        location = properties.pop("location", None)
        if location is None and (warehouse := self.properties.get("warehouse")):
            location = f"{warehouse}/{name}.db"
        with self.connect() as client:
            client.create_database(ttypes.Database(name, comment, location, properties))

    def alter_schema(self, name: str, updates: list[Json]) -> None:
        with self.connect() as client:
            database = client.get_database(name)
            update_properties(database.parameters, updates)
            client.alter_database(name, database)

    def drop_schema(self, name: str) -> None:
        with self.connect() as client:
            if client.get_all_tables(name):
                reason = f"Schema {name} is not empty"
                raise errors.ApiError(errors.Kind.NOT_EMPTY, "NonEmptySchemaException", reason)
            client.drop_database(name, True, False)

    def records(self, schema: str) -> list[Any]:
        with self.connect() as client:
            return list(client.get_table_objects_by_name(schema, client.get_all_tables(schema)))

    def record(self, schema: str, name: str) -> Any:
        with self.connect() as client, suppress(ttypes.NoSuchObjectException):
            return client.get_table(schema, name)

    def check_absent(self, schema: str, name: str) -> None:
        if self.record(schema, name):
            raise errors.exists("Table", f"{schema}.{name}")

    @contextmanager
    def connect(self) -> Iterator[Any]:
        for uri in self._uris.split(","):
            socket = TSocket(HOST, local_port(uri))
            socket.setTimeout(_TIMEOUT_MS)
            with closing(TBufferedTransport(socket)) as transport:
                try:
                    transport.open()
                except TTransportException:
                    continue
                yield ThriftHiveMetastore.Client(TBinaryProtocol(transport))
                return
        raise errors.backend_down("Failed to connect to Hive Metastore")


def is_iceberg(record: Any) -> bool:
    return bool(record.parameters.get("table_type", "").upper() == "ICEBERG")
