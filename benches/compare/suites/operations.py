"""Each kind of change to an Iceberg table, made by Lakeway and Spark to tables of their own."""

from functools import partial

from compare import tables
from compare.engines import Answer, Worker
from compare.lab import Lab
from compare.measure import Times, take_turns
from compare.report import Table

SCALES = [0.1, 1]
# Its times are dropped: it lets Spark's JVM warm up.
_WARM_UP_SCALE = 0.01

_BY_MONTH = f"{tables.ICEBERG} PARTITIONED BY (months(l_shipdate))"
_MODES = "ALTER TABLE t SET TBLPROPERTIES ({})".format(
    ", ".join(f"'write.{kind}.mode'='merge-on-read'" for kind in ("delete", "update", "merge"))
)
_MERGE = """MERGE INTO t USING (SELECT * FROM {source} WHERE l_partkey % 100 = {n}) s
    ON t.l_orderkey = s.l_orderkey AND t.l_linenumber = s.l_linenumber
    WHEN MATCHED THEN UPDATE SET l_tax = 0.5 WHEN NOT MATCHED THEN INSERT *"""
_FUTURE = "TIMESTAMP '2999-01-01 00:00:00'"

# The label, an untimed statement to run first, the timed one, and the table to compare afterwards.
STEPS = [
    ("`CREATE TABLE AS`", "", "CREATE TABLE c USING iceberg AS SELECT * FROM {source}", "c"),
    ("`TRUNCATE`", "", "TRUNCATE TABLE c", "c"),
    (
        "`INSERT` from Hive, by month",
        f"CREATE TABLE t {_BY_MONTH} AS SELECT * FROM {{source}} LIMIT 0",
        "INSERT INTO t SELECT * FROM {source}",
        "t",
    ),
    ("`INSERT OVERWRITE`", "", "INSERT OVERWRITE t SELECT * FROM {source}", "t"),
    ("`DELETE` of a year", "", "DELETE FROM t WHERE l_shipdate < DATE '1993-01-01'", "t"),
    ("`DELETE` 1%, copy-on-write", "", "DELETE FROM t WHERE l_partkey % 100 = {n}", "t"),
    ("`UPDATE` 1%, copy-on-write", "", "UPDATE t SET l_tax = 0 WHERE l_partkey % 100 = {n}", "t"),
    ("`MERGE` 1%, copy-on-write", "", _MERGE, "t"),
    ("`ALTER TABLE`", "", _MODES, ""),
    ("`DELETE` 1%, merge-on-read", "", "DELETE FROM t WHERE l_partkey % 100 = {n}", "t"),
    ("`UPDATE` 1%, merge-on-read", "", "UPDATE t SET l_tax = 0 WHERE l_partkey % 100 = {n}", "t"),
    ("`MERGE` 1%, merge-on-read", "", _MERGE, "t"),
    ("`files` table", "", "SELECT count(*), sum(record_count) FROM {schema}.t.files", ""),
    (
        "`VERSION AS OF`",
        "ALTER TABLE t CREATE TAG then",
        "SELECT sum(l_quantity) FROM t VERSION AS OF 'then'",
        "",
    ),
    (
        "`rewrite_data_files`",
        "ALTER TABLE t DROP TAG then",
        "CALL system.rewrite_data_files(table => '{schema}.t', "
        "options => map('rewrite-all', 'true'))",
        "t",
    ),
    ("`expire_snapshots`", "", f"CALL system.expire_snapshots('{{schema}}.t', {_FUTURE})", "t"),
    ("`remove_orphan_files`", "", "CALL system.remove_orphan_files('{schema}.t')", "t"),
    ("`add_files`", "", "CALL system.add_files('{schema}.c', '{source}')", "c"),
    ("`snapshot`", "", "CALL system.snapshot('{source}', '{schema}.s')", "s"),
    (
        "`migrate`",
        f"CREATE TABLE m {tables.HIVE} AS SELECT * FROM {{source}}",
        "CALL system.migrate('{schema}.m')",
        "m",
    ),
    ("`DROP ... PURGE`", "", "DROP TABLE t PURGE", ""),
]


def run(lab: Lab) -> list[Table]:
    lakeway = lab.lakeway()
    engines = [lakeway, *([lab.spark()] if lab.has("Spark") else [])]
    _measure(lakeway, engines, "warm", _WARM_UP_SCALE)
    table = Table("Operation")
    scales = [scale * lab.options.size for scale in SCALES]
    sizes = [_measure(lakeway, engines, f"size{n}", scale) for n, scale in enumerate(scales)]
    for label, *_ in STEPS:
        for scale, times in zip(scales, sizes, strict=True):
            table.rows[f"{label}, scale {scale:g}"] = times[label]
    return [table]


def _measure(lakeway: Worker, engines: list[Worker], size: str, scale: float) -> dict[str, Times]:
    source = f"default.{size}"
    lakeway.ask(tpch=scale)
    tables.store(lakeway, source, tables.HIVE, "lineitem")
    for engine in engines:
        engine.sql(f"CREATE SCHEMA {engine.name.lower()}_{size}")
        engine.sql(f"USE {engine.name.lower()}_{size}")

    def attempt(engine: Worker, number: int) -> Answer:
        _, first, timed, compared = STEPS[number]
        names = {"source": source, "schema": f"{engine.name.lower()}_{size}", "n": number}
        if first:
            engine.sql(first.format(**names))
        seconds = engine.sql(timed.format(**names)).seconds
        checksum = f"SELECT {tables.LINEITEM_CHECKSUM} FROM {names['schema']}.{compared}"
        return Answer(seconds, lakeway.sql(checksum).rows if compared else [])

    return {
        label: take_turns({e.name: partial(attempt, e, number) for e in engines}, 1)[0]
        for number, (label, *_) in enumerate(STEPS)
    }
