"""The 22 TPC-H queries."""

import json
import subprocess
from collections import Counter
from collections.abc import Iterator
from functools import partial

from compare import tables
from compare.engines import Answer, Engine, Worker
from compare.lab import PROGRAMS, Lab
from compare.measure import Times, take_turns
from compare.report import Table

SCALE = 3
# A pass takes them minutes, so they make one.
SLOW = ["Spark", "iceberg-datafusion"]
TABLES = ["region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"]


def local(lab: Lab) -> list[Table]:
    totals = Table(f"Scale {_scale(lab):g}")
    for label, stored_as in {"Iceberg": tables.ICEBERG, "Hive": tables.HIVE}.items():
        totals.rows[label], _ = _measure(lab, label.lower(), "", stored_as)
    return [totals]


def on_s3(lab: Lab) -> list[Table]:
    times, requests = _measure(lab, "remote", "LOCATION 's3://lake/tpch'", tables.ICEBERG)
    title = f"Scale {_scale(lab):g} on S3"
    return [Table(title, {"Seconds": times, "Requests in a pass": requests})]


def _scale(lab: Lab) -> float:
    return round(SCALE * lab.options.size, 2)


def _measure(lab: Lab, schema: str, location: str, stored_as: str) -> tuple[Times, Times]:
    """Each engine's total time, and its requests to S3."""
    writer = lab.lakeway()
    writer.sql(f"CREATE SCHEMA {schema} {location}")
    writer.sql(f"USE {schema}")
    writer.ask(tpch=_scale(lab))
    for table in TABLES:
        tables.store(writer, table, stored_as, table)
    engines = list(_engines(lab, writer, schema, stored_as == tables.ICEBERG))

    totals: Counter[str] = Counter()
    requests: Counter[str] = Counter()

    def attempt(engine: Engine, sql: str) -> Answer:
        before = lab.s3_requests()
        answer = engine.sql(sql)
        requests[engine.name] += lab.s3_requests() - before
        return answer

    listing = [str(PROGRAMS / "lakeway-benches"), "queries", str(_scale(lab))]
    for line in subprocess.check_output(listing).splitlines():
        sql = json.loads(line)["sql"]
        attempts = {engine.name: partial(attempt, engine, sql) for engine in engines}
        totals.update(take_turns(attempts, lab.options.runs, SLOW)[0])
    for engine in engines:
        if isinstance(engine, Worker):
            engine.close()
    passes = {name: 1 if name in SLOW else lab.options.runs for name in requests}
    return dict(totals), {name: count / passes[name] for name, count in requests.items()}


def _engines(lab: Lab, writer: Worker, schema: str, is_iceberg: bool) -> Iterator[Engine]:
    yield lab.lakeway(schema)
    if lab.has("command"):
        yield lab.command(schema)
    for name in ["DuckDB", "DataFusion", "Sail", *["iceberg-datafusion"] * is_iceberg]:
        if not lab.has(name):
            continue
        peer = lab.by_path(name)
        for table in TABLES:
            if is_iceberg and name != "DataFusion":
                peer.ask(iceberg={"name": table, "path": tables.metadata_file(writer, table)})
            else:
                folder = tables.folder(writer, table) + "/data" * is_iceberg
                peer.ask(parquet={"name": table, "path": folder})
        yield peer
    if lab.has("Spark"):
        yield lab.spark(schema)
