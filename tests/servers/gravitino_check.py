"""Drives Gravitino, real or stand-in, with its official client, which must accept every answer.

Arguments: Gravitino's address, the metastore's, and the warehouse.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gravitino import Catalog, GravitinoAdminClient, GravitinoClient
from gravitino.api.catalog_change import CatalogChange
from gravitino.exceptions import base as errors
from gravitino.namespace import Namespace

_METALAKE = "harness_check"


@contextmanager
def raises(expected: type[Exception]) -> Iterator[None]:
    try:
        yield
    except expected:
        return
    raise AssertionError(f"expected {expected.__name__}")


def check_catalog(client: Any, name: str, provider: str, properties: dict[str, str]) -> None:
    def create() -> None:
        client.create_catalog(name, Catalog.Type.RELATIONAL, provider, "", properties)

    create()
    with raises(errors.CatalogAlreadyExistsException):
        create()
    assert name in client.list_catalogs()

    catalog = client.alter_catalog(name, CatalogChange.set_property("s3-secret-access-key", "k"))
    assert catalog.provider() == provider
    assert catalog.properties().get("s3-secret-access-key") != "k"
    assert "default" in catalog.as_schemas().list_schemas()
    assert catalog.as_table_catalog().list_tables(Namespace.of("default")) == []
    with raises(errors.NoSuchSchemaException):
        catalog.as_table_catalog().list_tables(Namespace.of("absent"))

    client.disable_catalog(name)
    [listed] = client.list_catalogs_info()
    assert listed.properties()["in-use"] == "false"
    with raises(errors.CatalogNotInUseException):
        catalog.as_schemas().list_schemas()

    assert client.drop_catalog(name, force=True)
    with raises(errors.NoSuchCatalogException):
        client.load_catalog(name)


def main(uri: str, metastore: str, warehouse: str) -> None:
    admin = GravitinoAdminClient(uri)
    with raises(errors.NoSuchMetalakeException):
        admin.load_metalake(_METALAKE)
    admin.create_metalake(_METALAKE, "", {})
    assert [metalake.name() for metalake in admin.list_metalakes()] == [_METALAKE]

    client = GravitinoClient(uri, _METALAKE)
    check_catalog(client, "hive", "hive", {"metastore.uris": metastore})
    iceberg = {"catalog-backend": "hive", "uri": metastore, "warehouse": warehouse}
    check_catalog(client, "lake", "lakehouse-iceberg", iceberg)

    admin.disable_metalake(_METALAKE)
    assert admin.drop_metalake(_METALAKE)


if __name__ == "__main__":
    main(*sys.argv[1:])
