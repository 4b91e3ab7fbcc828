"""Work that is mostly the metastore's: many partitions, and many tables."""

import time
from functools import partial

from compare import tables
from compare.engines import Answer, Engine
from compare.lab import Lab
from compare.measure import query, take_turns
from compare.report import Table

PARTITIONS = [2_000, 20_000]
TABLES = [5, 5_000]
_SPARK_WARM_UP = 20


def partitions(lab: Lab) -> list[Table]:
    table = Table("One day out of")
    lakeway = lab.lakeway()
    spark = [lab.spark()] if lab.has("Spark") else []
    engines: list[Engine] = [lakeway, *[lab.command()] * lab.has("command"), *spark]
    for count in map(lab.scaled, PARTITIONS):
        name = f"days_{count}"
        day = f"CAST(CAST(CAST(value % {count} AS INT) AS DATE) AS VARCHAR)"
        lakeway.sql(
            f"CREATE TABLE {name} {tables.HIVE} PARTITIONED BY (day) AS "
            f"SELECT value AS id, {day} AS day FROM range({count * 100})"
        )
        lookup = f"SELECT count(*), sum(id) FROM {name} WHERE day = '1970-01-{{:02}}'"
        for engine in spark:
            for number in range(_SPARK_WARM_UP):
                engine.sql(lookup.format(number + 2))
        table.rows[f"{count:,} partitions"] = query(engines, lookup.format(1), lab.options.runs * 3)
    return [table]


def start(lab: Lab) -> list[Table]:
    table = Table("Start to first row")
    lakeway = lab.lakeway()
    lakeway.sql(f"CREATE TABLE t {tables.ICEBERG} AS SELECT 1 AS id")
    sql = "SELECT * FROM t"

    def start_spark() -> Answer:
        began = time.perf_counter()
        spark = lab.spark()
        rows = spark.sql(sql).rows
        seconds = time.perf_counter() - began
        spark.close()
        return Answer(seconds, rows)

    made = 1
    for count in (TABLES[0], lab.scaled(TABLES[1])):
        for number in range(made, count):
            lakeway.sql(f"CREATE TABLE other_{number} (id INT) {tables.HIVE}")
        made = count
        # The metastore's own first answers are slow.
        for _ in range(200):
            lakeway.sql(sql)
        times, _ = take_turns({"Lakeway": partial(lab.command().sql, sql)}, lab.options.runs * 10)
        if lab.has("Spark"):
            times |= take_turns({"Spark": start_spark}, lab.options.runs)[0]
        table.rows[f"{count:,} tables"] = times
    return [table]
