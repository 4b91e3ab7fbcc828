"""Lists a catalog's schemas and tables from its Hive metastore."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import urlsplit

from pymetastore.hive_metastore import ThriftHiveMetastore
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport, TTransportException

from servers.network import HOST
from servers.standin import errors
from servers.standin.entities import Catalog

_TIMEOUT_MS = 60_000


def schemas(catalog: Catalog) -> list[str]:
    with _connect(catalog) as client:
        return list(client.get_all_databases())


def tables(catalog: Catalog, schema: str) -> list[str]:
    with _connect(catalog) as client:
        if schema.lower() not in client.get_all_databases():
            raise errors.missing("Schema", schema)
        found = client.get_table_objects_by_name(schema, client.get_all_tables(schema))
    return sorted(table.tableName for table in found if _is_listed(catalog, table))


def _is_listed(catalog: Catalog, table: Any) -> bool:
    table_type = table.parameters.get("table_type", "").upper()
    if catalog.provider.lower() != "hive":
        return bool(table_type == "ICEBERG")
    if table.tableType == "VIRTUAL_VIEW":
        return False
    foreign = table_type in ("ICEBERG", "PAIMON") or table.parameters.get("provider") == "hudi"
    return not foreign or catalog.properties.get("list-all-tables", "").lower() == "true"


@contextmanager
def _connect(catalog: Catalog) -> Iterator[Any]:
    match catalog.provider.lower(), catalog.properties.get("catalog-backend", "").lower():
        case "hive", _:
            uris = catalog.properties["metastore.uris"]
        case "lakehouse-iceberg", "hive":
            uris = catalog.properties["uri"]
        case _:
            raise errors.unsupported("listing from a backend other than a Hive metastore")
    for uri in uris.split(","):
        address = urlsplit(uri.strip())
        if address.hostname not in (HOST, "localhost"):
            raise errors.unsupported("metastores that are not on loopback")
        socket = TSocket(HOST, address.port)
        socket.setTimeout(_TIMEOUT_MS)
        with closing(TBufferedTransport(socket)) as transport:
            try:
                transport.open()
            except TTransportException:
                continue
            yield ThriftHiveMetastore.Client(TBinaryProtocol(transport))
            return
    # Gravitino keeps its "connection failed" code for calls on the catalog itself.
    raise errors.internal(f"Failed to connect to Hive Metastore: {catalog.name}")
