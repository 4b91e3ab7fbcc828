"""Work that is mostly the metastore's: many partitions, and many tables."""

import time
from collections.abc import Callable
from functools import partial

from compare import tables
from compare.engines import Answer, Engine
from compare.lab import Lab
from compare.measure import query, take_turns
from compare.report import Table
from servers.metastore import Metastore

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
    """Each size has a metastore of its own, so that the sizes can take turns."""
    sql = "SELECT * FROM t"

    def start_spark(metastore: Metastore) -> Answer:
        lab.metastore = metastore
        began = time.perf_counter()
        spark = lab.spark()
        rows = spark.sql(sql).rows
        seconds = time.perf_counter() - began
        spark.close()
        return Answer(seconds, rows)

    commands: dict[str, Callable[[], Answer]] = {}
    sparks: dict[str, Callable[[], Answer]] = {}
    for count in (TABLES[0], lab.scaled(TABLES[1])):
        label = f"{count:,} tables"
        lab.use_new_metastore(f"metastore-{len(commands)}")
        lakeway = lab.lakeway()
        lakeway.sql(f"CREATE TABLE t {tables.ICEBERG} AS SELECT 1 AS id")
        for number in range(1, count):
            lakeway.sql(f"CREATE TABLE other_{number} (id INT) {tables.HIVE}")
        # The metastore's own first answers are slow.
        for _ in range(200):
            lakeway.sql(sql)
        commands[label] = partial(lab.command().sql, sql)
        sparks[label] = partial(start_spark, lab.metastore)

    times = {"Lakeway": take_turns(commands, lab.options.runs * 10)[0]}
    if lab.has("Spark"):
        times["Spark"] = take_turns(sparks, lab.options.runs)[0]
    rows = {label: {name: own[label] for name, own in times.items()} for label in commands}
    return [Table("Start to first row", rows)]
