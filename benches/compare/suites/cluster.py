"""What it costs to plan a scan of many files, and to send it to a cluster."""

import re
import time
from statistics import median

from compare import tables
from compare.engines import Command
from compare.lab import PROGRAMS, Lab
from compare.measure import check
from compare.report import Table
from servers import network
from servers.errors import HarnessError

FILES = [1_000, 10_000, 100_000, 1_000_000]
# As on 100 nodes of 8 cores.
PARTITIONS = 800
_FILES_PER_COMMIT = 50_000
# It plans every file, and each task opens one.
_SQL = "SELECT count(*) FROM (SELECT id FROM t WHERE id % 2 < 2 LIMIT 1)"
_UNITS = {"": 1, "K": 1e3, "M": 1e6, "B": 1e9, "ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1}


def run(lab: Lab) -> list[Table]:
    table = Table("Files", has_ratios=False)
    writer, command = lab.lakeway(), _start(lab)
    writer.sql(f"CREATE TABLE t (id BIGINT, p BIGINT) {tables.ICEBERG} PARTITIONED BY (p)")
    made = 0
    for count in map(lab.scaled, FILES):
        for first in range(made, count, _FILES_PER_COMMIT):
            end = min(first + _FILES_PER_COMMIT, count)
            writer.sql(f"INSERT INTO t SELECT value, value FROM range({first}, {end})")
        made = count
        planning = median(command.sql(f"EXPLAIN {_SQL}").seconds for _ in range(lab.options.runs))
        plan = command.sql(f"EXPLAIN ANALYZE {_SQL}").rows[0][1]
        whole = command.sql(_SQL)
        check(whole.rows, [["1"]], "the cluster lost the row")
        table.rows[f"{count:,}"] = {
            "Planning, s": planning,
            "Packing, s": _metric(plan, "packing_time"),
            "Plan, MB": _metric(plan, "plan_bytes") / 1e6,
            "Whole query, s": whole.seconds,
            "Session's memory, MiB": command.peak_bytes / 2**20,
        }
    return [table]


def _start(lab: Lab) -> Command:
    address, program = f"{network.HOST}:{network.free_port()}", PROGRAMS / "lakeway"
    lab.worker("scheduler", program, "scheduler", "--listen", address)
    time.sleep(1)
    for _ in range(2):
        lab.worker("executor", program, "executor", f"--scheduler=df://{address}", "--work-dir=.")
    time.sleep(2)
    partitions = f"--conf=datafusion.execution.target_partitions={PARTITIONS}"
    return lab.command("default", f"--scheduler=df://{address}", partitions)


def _metric(plan: str, name: str) -> float:
    if not (found := re.search(rf"{name}=([\d.]+) ?([^,\]]*)", plan)):
        raise HarnessError(f"the plan has no {name}: {plan}")
    return float(found[1]) * _UNITS[found[2]]
