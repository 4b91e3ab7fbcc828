"""DuckDB's side of the point lookup. Takes and prints what `lakeway-benches lookup` does."""

import json
import sys
import tempfile
import time

import duckdb
from duckdb_extensions import import_extension


def main(metadata: str, sql: str) -> None:
    with tempfile.TemporaryDirectory() as extensions:
        config = {"extension_directory": extensions, "autoinstall_known_extensions": False}
        connection = duckdb.connect(config=config)
        connection.execute("SET enable_progress_bar = false")
        for extension in ("avro", "iceberg"):
            import_extension(extension, con=connection)
            connection.load_extension(extension)
        quoted = metadata.replace("'", "''")
        query = f"WITH t AS NOT MATERIALIZED (FROM iceberg_scan('{quoted}')) {sql}"
        for _ in ("first", "repeated"):
            start = time.perf_counter()
            rows = connection.execute(query).fetchall()
            seconds = time.perf_counter() - start
            print(json.dumps({"seconds": seconds, "rows": [list(map(str, row)) for row in rows]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
