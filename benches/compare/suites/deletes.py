"""A scan of `lineitem` with 5% of its rows deleted, by each kind of delete."""

from compare import tables
from compare.engines import Engine
from compare.lab import Lab
from compare.measure import query
from compare.report import Table
from servers import install
from servers.metastore import spark_jars
from servers.paths import SOURCE

SCALES = [0.1, 1]
_DELETED = "l_orderkey % 20 = 3"
_ON_READ = "'write.delete.mode'='merge-on-read'"


def run(lab: Lab) -> list[Table]:
    table = Table("Deletes")
    lakeway, spark = lab.lakeway(), lab.spark()
    peers = [lab.by_path(name) for name in ["DuckDB"] if lab.has(name)]
    engines: list[Engine] = [lakeway, *peers, *[spark] * lab.has("Spark")]
    for scale in (scale * lab.options.size for scale in SCALES):
        lakeway.ask(tpch=scale)
        for kind in ("None", "Positions", "Vectors", "Equality"):
            name = f"{kind}_{round(scale * 1000)}".lower()
            version = f"'format-version'='{3 if kind == 'Vectors' else 2}'"
            stored_as = f"{tables.ICEBERG} TBLPROPERTIES ({version}, {_ON_READ})"
            tables.store(lakeway, name, stored_as, "lineitem")
            if kind == "Equality":
                keys = f"SELECT DISTINCT l_orderkey FROM {name} WHERE {_DELETED}"
                spark.sql(f"INSERT INTO {name} (l_orderkey) {keys}")
                _turn_into_deletes(lab, f"default.{name} l_orderkey")
            elif kind != "None":
                spark.sql(f"DELETE FROM {name} WHERE {_DELETED}")
            for peer in peers:
                peer.ask(iceberg={"name": name, "path": tables.metadata_file(lakeway, name)})
            sql = f"SELECT {tables.LINEITEM_CHECKSUM} FROM {name}"
            table.rows[f"{kind}, scale {scale:g}"] = query(engines, sql, lab.options.runs)
    return [table]


def _turn_into_deletes(lab: Lab, request: str) -> None:
    classes = f"{spark_jars()}/*:{install.jars('iceberg')}/*"
    program = SOURCE / "peers/EqualityDeletes.java"
    java = lab.worker(
        "Iceberg", install.java_home() / "bin/java", "-cp", classes, program, lab.metastore.uri
    )
    while java.exchange(request).strip() != "done":
        request = ""
    java.close()
