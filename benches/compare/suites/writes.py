"""How the cost of writing grows: with the rows of an insert, and with a table's history."""

from statistics import mean

from compare import tables
from compare.lab import Lab
from compare.measure import check
from compare.report import Table

SCALES = [1, 10]
COMMITS = 1000


def memory(lab: Lab) -> list[Table]:
    table = Table("`INSERT` from Hive, by month", has_ratios=False)
    lakeway, command = lab.lakeway(), lab.command()
    for scale in (scale * lab.options.size for scale in SCALES):
        lakeway.ask(tpch=scale)
        tables.store(lakeway, "source", tables.HIVE, "lineitem")
        by_month = f"{tables.ICEBERG} PARTITIONED BY (months(l_shipdate))"
        lakeway.sql(f"CREATE TABLE t {by_month} AS SELECT * FROM source LIMIT 0")
        command.sql("INSERT INTO t SELECT * FROM source")
        table.rows[f"Scale {scale:g}"] = {"Peak memory, MiB": command.peak_bytes / 2**20}
        found, expected = (
            lakeway.sql(f"SELECT {tables.LINEITEM_CHECKSUM} FROM {name}").rows
            for name in ("t", "source")
        )
        check(found, expected, "the insert changed the rows")
        lakeway.sql("DROP TABLE source")
        lakeway.sql("DROP TABLE t PURGE")
    return [table]


def commits(lab: Lab) -> list[Table]:
    lakeway = lab.lakeway()
    count = lab.scaled(COMMITS)
    seconds: list[float] = []
    # The first table lets the metastore's JVM warm up, which would flatter later commits.
    for name, inserts in {"warm": count // 3, "t": count}.items():
        lakeway.sql(f"CREATE TABLE {name} (id BIGINT) {tables.ICEBERG}")
        seconds = [lakeway.sql(f"INSERT INTO {name} VALUES ({n})").seconds for n in range(inserts)]
    found = lakeway.sql("SELECT count(DISTINCT id), count(id) FROM t").rows
    check(found, [[str(count)] * 2], "rows were lost")
    first, last = mean(seconds[: count // 10]), mean(seconds[-(count // 10) :])
    row = {"First tenth": first, "Last tenth": last, "Last / first": last / first}
    return [Table("One-row commits", {f"{count:,}": row}, has_ratios=False)]
