"""One long-lived Spark behind `POST /sql`, so that no test waits for a JVM to start.

Arguments: a JSON file of Spark settings, the port to listen on, and the metastore's port.
"""

import json
import sys
import time
import traceback
from functools import partial
from http import HTTPStatus
from pathlib import Path

from pyspark.sql import SparkSession

from servers import network
from servers.json_http import Json, Request, serve

Rows = list[list[str | None]]


def run(spark: SparkSession, statements: list[str]) -> Rows:
    """The rows of the last statement, as text."""
    session = spark.newSession()
    rows: Rows = []
    for statement in statements:
        frame = session.sql(statement)
        # By position, since a result's own names may repeat or need quoting.
        names = [f"c{index}" for index in range(len(frame.columns))]
        casts = [f"CAST({name} AS STRING)" for name in names]
        # A statement with no columns is a command, which `sql` has already run.
        found = frame.toDF(*names).selectExpr(*casts).collect() if names else []
        rows = [list(row) for row in found]
    return rows


def parse(body: bytes) -> list[str]:
    match json.loads(body):
        case {"statements": [_, *_] as statements} if all(isinstance(s, str) for s in statements):
            return list(statements)
    raise ValueError('expected {"statements": [...]}, with one string or more')


def answer(spark: SparkSession, request: Request) -> tuple[int, Json]:
    if (request.method, request.target) != ("POST", "/sql"):
        return HTTPStatus.NOT_FOUND, {"error": "the only call is POST /sql"}
    try:
        return HTTPStatus.OK, {"rows": run(spark, parse(request.body))}
    except Exception as error:
        traceback.print_exc()
        # Java's frames stay in the log; its messages and causes are what a test needs.
        lines = [line for line in str(error).splitlines() if not line.startswith("\t")]
        return HTTPStatus.BAD_REQUEST, {"error": "\n".join(lines)}


def main(settings: Path, port: int, metastore_port: int) -> None:
    spark = SparkSession.builder.config(map=json.loads(settings.read_text())).getOrCreate()
    run(spark, ["SELECT 1"])
    while not network.is_listening(metastore_port):
        time.sleep(0.25)
    # A broken catalog should fail the start, not each test.
    run(spark, ["SHOW TABLES IN spark_catalog.default", "SHOW TABLES IN ice.default"])
    serve(port, partial(answer, spark))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
