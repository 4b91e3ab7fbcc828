"""The real stores behind the stand-in's catalogs."""

from servers.standin import errors
from servers.standin.backends.base import Backend
from servers.standin.backends.hive import Hive
from servers.standin.backends.iceberg import Iceberg
from servers.standin.backends.jdbc import Jdbc
from servers.standin.entities import Catalog


def of(catalog: Catalog) -> Backend:
    properties = catalog.properties
    match catalog.provider.lower(), properties.get("catalog-backend", "").lower():
        case "hive", _:
            return Hive(properties["metastore.uris"], properties)
        case "lakehouse-iceberg", "hive":
            return Iceberg(properties["uri"], properties)
        case "jdbc-mysql" | "jdbc-postgresql", _:
            return Jdbc(properties)
        case _:
            raise errors.unsupported("this backend")
