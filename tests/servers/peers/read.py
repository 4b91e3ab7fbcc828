"""Prints, as JSON, the rows that PyIceberg and DuckDB read from each Iceberg metadata file."""

import json
import sys
from collections.abc import Iterable

import duckdb
from duckdb_extensions import import_extension
from pyiceberg.table import StaticTable


def lines(rows: Iterable[Iterable[object]]) -> list[str]:
    return sorted("|".join("NULL" if cell is None else str(cell) for cell in row) for row in rows)


def main(metadata_files: list[str]) -> None:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for extension in ("avro", "iceberg"):
        import_extension(extension, con=connection)
        connection.load_extension(extension)
    tables = []
    for file in metadata_files:
        arrow = StaticTable.from_metadata(file).scan().to_arrow()
        found = connection.execute("SELECT * FROM iceberg_scan(?)", [file]).fetchall()
        by_pyiceberg = lines(row.values() for row in arrow.to_pylist())
        tables.append({"PyIceberg": by_pyiceberg, "DuckDB": lines(found)})
    print(json.dumps(tables))


if __name__ == "__main__":
    main(sys.argv[1:])
