"""DuckDB with its Iceberg extension."""

import os

import duckdb
from duckdb_extensions import import_extension

from compare.workers.protocol import serve


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def main() -> None:
    connection = duckdb.connect(
        config={"extension_directory": "duckdb", "autoinstall_known_extensions": False}
    )
    connection.execute("SET enable_progress_bar = false")
    for extension in ("avro", "httpfs", "iceberg"):
        import_extension(extension, con=connection)
        connection.load_extension(extension)
    connection.execute(
        "CREATE SECRET (TYPE s3, URL_STYLE 'path', USE_SSL false, ENDPOINT ?, KEY_ID ?, SECRET ?)",
        [
            os.environ["AWS_ENDPOINT_URL"].removeprefix("http://"),
            os.environ["AWS_ACCESS_KEY_ID"],
            os.environ["AWS_SECRET_ACCESS_KEY"],
        ],
    )

    def view(name: str, source: str) -> None:
        connection.execute(f"CREATE OR REPLACE VIEW {name} AS FROM {source}")

    serve(
        lambda sql: connection.execute(sql).fetchall(),
        iceberg=lambda name, path: view(name, f"iceberg_scan({quoted(path)})"),
        parquet=lambda name, path: view(name, f"read_parquet({quoted(path + '/*.parquet')})"),
    )


if __name__ == "__main__":
    main()
