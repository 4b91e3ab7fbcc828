"""Sail, through its Spark Connect server in this process."""

from functools import partial

from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession

from compare.workers.protocol import serve


def main() -> None:
    server = SparkConnectServer("127.0.0.1", 0)
    server.start()
    _, port = server.listening_address
    spark = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()
    spark.sql("SELECT 1").collect()

    def view(kind: str, name: str, path: str) -> None:
        # It takes an Iceberg table's folder, and finds the newest metadata file there.
        folder = path.rpartition("/metadata/")[0] if kind == "iceberg" else path
        spark.read.format(kind).load(f"{folder}/").createOrReplaceTempView(name)

    serve(
        lambda sql: spark.sql(sql).collect(),
        iceberg=partial(view, "iceberg"),
        parquet=partial(view, "parquet"),
    )


if __name__ == "__main__":
    main()
