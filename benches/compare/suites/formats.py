"""A scan of `lineitem` as Spark stores it in each of Hive's formats."""

from compare import tables
from compare.engines import Engine
from compare.lab import Lab
from compare.measure import query
from compare.report import Table

SCALES = [0.05, 0.5]
FORMATS = {
    "Parquet": "STORED AS PARQUET",
    "ORC": "STORED AS ORC",
    "Avro": "STORED AS AVRO",
    "Text": "STORED AS TEXTFILE",
    "CSV": "USING csv",
    "JSON": "USING json",
}


def run(lab: Lab) -> list[Table]:
    table = Table("Format")
    lakeway, spark = lab.lakeway(), lab.spark()
    engines: list[Engine] = [lakeway, *[lab.command()] * lab.has("command")]
    engines += [spark] * lab.has("Spark")
    for scale in (scale * lab.options.size for scale in SCALES):
        lakeway.ask(tpch=scale)
        source = f"source_{round(scale * 1000)}"
        tables.store(lakeway, source, tables.HIVE, "lineitem")
        for label, stored_as in FORMATS.items():
            name = f"{label.lower()}_{source}"
            spark.sql(f"CREATE TABLE {name} {stored_as} AS SELECT * FROM {source}")
            sql = f"SELECT {tables.LINEITEM_CHECKSUM} FROM {name}"
            table.rows[f"{label}, scale {scale:g}"] = query(engines, sql, lab.options.runs)
    return [table]
