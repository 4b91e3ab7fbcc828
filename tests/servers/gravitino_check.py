"""Drives Gravitino, real or stand-in, with its official client, which must accept every answer.

Arguments: Gravitino's address, the metastore's, and the warehouse.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gravitino import Catalog, GravitinoAdminClient, GravitinoClient
from gravitino.api.authorization.privileges import Privileges
from gravitino.api.authorization.securable_objects import SecurableObjects
from gravitino.api.catalog_change import CatalogChange
from gravitino.auth.simple_auth_provider import SimpleAuthProvider
from gravitino.exceptions import base as errors
from gravitino.namespace import Namespace

from servers.standin.settings import SERVICE_ADMIN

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
    catalog.as_table_catalog().list_tables(Namespace.of("default"))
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


def check_access(uri: str, owner: Any, metastore: str) -> None:
    owner.create_catalog(
        "guarded", Catalog.Type.RELATIONAL, "hive", "", {"metastore.uris": metastore}
    )
    owner.add_user("reader")
    reader = GravitinoClient(uri, _METALAKE, auth_data_provider=signed_in("reader"))
    assert reader.list_catalogs() == []

    catalog = SecurableObjects.of_catalog("guarded", [Privileges.allow("USE_CATALOG")])
    owner.create_role("readers", {}, [catalog])
    assert owner.grant_roles_to_user(["readers"], "reader").roles() == ["readers"]
    assert reader.load_catalog("guarded").as_schemas().list_schemas() == []
    owner.grant_privileges_to_role("readers", catalog, [Privileges.allow("USE_SCHEMA")])
    assert "default" in reader.load_catalog("guarded").as_schemas().list_schemas()
    assert owner.get_owner(catalog).name() == SERVICE_ADMIN

    owner.revoke_roles_from_user(["readers"], "reader")
    with raises(errors.ForbiddenException):
        reader.load_catalog("guarded")
    assert owner.drop_catalog("guarded", force=True)


def signed_in(user: str) -> Any:
    os.environ["GRAVITINO_USER"] = user
    return SimpleAuthProvider()


def main(uri: str, metastore: str, warehouse: str) -> None:
    admin = GravitinoAdminClient(uri, auth_data_provider=signed_in(SERVICE_ADMIN))
    admin.create_metalake(_METALAKE, "", {})
    assert [metalake.name() for metalake in admin.list_metalakes()] == [_METALAKE]

    client = GravitinoClient(uri, _METALAKE, auth_data_provider=signed_in(SERVICE_ADMIN))
    check_catalog(client, "hive", "hive", {"metastore.uris": metastore})
    iceberg = {"catalog-backend": "hive", "uri": metastore, "warehouse": warehouse}
    check_catalog(client, "lake", "lakehouse-iceberg", iceberg)
    check_access(uri, client, metastore)

    admin.disable_metalake(_METALAKE)
    assert admin.drop_metalake(_METALAKE)


if __name__ == "__main__":
    main(*sys.argv[1:])
