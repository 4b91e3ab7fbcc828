"""Creates or describes a table with Gravitino's official client, for a test to compare.

Arguments: `create` or `describe`, Gravitino's address, the metalake, and `catalog.schema.table`.
"""

import sys
from typing import Any

from gravitino import GravitinoClient, NameIdentifier
from gravitino.api.rel.column import Column
from gravitino.api.rel.expressions.transforms.transforms import Transforms
from gravitino.api.rel.types.types import Types

from servers.gravitino_check import signed_in
from servers.standin.settings import SERVICE_ADMIN


def create(tables: Any, name: Any, is_hive: bool) -> None:
    columns = [
        Column.of("id", Types.LongType.get(), "the key"),
        Column.of("price", Types.DecimalType.of(9, 2)),
        Column.of("at", Types.TimestampType.without_time_zone()),
        Column.of("tags", Types.ListType.of(Types.StringType.get(), True)),
        Column.of("region", Types.StringType.get()),
    ]
    partitioning = [Transforms.identity("region"), *([] if is_hive else [Transforms.day("at")])]
    properties = {"team": "python"} | ({"format": "PARQUET"} if is_hive else {})
    tables.create_table(name, columns, "from Python", properties, partitioning)


def describe(table: Any) -> None:
    for column in table.columns():
        data_type = column.data_type().simple_string()
        print("column", column.name(), data_type, column.nullable(), column.comment())
    for part in table.partitioning():
        print("partition", part.name(), *(ref.field_name()[0] for ref in part.references()))
    print("comment", table.comment())
    for key, value in table.properties().items():
        print("property", key, value)


def main(command: str, uri: str, metalake: str, table: str) -> None:
    client = GravitinoClient(uri, metalake, auth_data_provider=signed_in(SERVICE_ADMIN))
    catalog_name, *names = table.split(".")
    catalog, name = client.load_catalog(catalog_name), NameIdentifier.of(*names)
    if command == "create":
        create(catalog.as_table_catalog(), name, catalog.provider() == "hive")
    else:
        describe(catalog.as_table_catalog().load_table(name))


if __name__ == "__main__":
    main(*sys.argv[1:])
