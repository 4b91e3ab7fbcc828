"""Runs benchmarks, checks every answer, and prints tables of seconds."""

import argparse
import signal
import sys

from compare import report
from compare.lab import Lab, Options
from compare.suites import (
    cluster,
    deletes,
    formats,
    lookup,
    metastore,
    operations,
    policy,
    tpch,
    writes,
)
from servers.errors import HarnessError
from servers.paths import REPOSITORY

SUITES = {
    "tpch": tpch.local,
    "s3": tpch.on_s3,
    "lookup": lookup.run,
    "partitions": metastore.partitions,
    "start": metastore.start,
    "deletes": deletes.run,
    "formats": formats.run,
    "operations": operations.run,
    "memory": writes.memory,
    "policy": policy.run,
    "commits": writes.commits,
    "cluster": cluster.run,
}
OPTIONAL = ["command", "DataFusion", "iceberg-datafusion", "DuckDB", "Sail", "Spark"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"by default all of: {', '.join(SUITES)}")
    parser.add_argument("--runs", type=int, default=3, help="how many each median is taken of")
    parser.add_argument("--size", type=float, default=1, help="as a share of the standard sizes")
    parser.add_argument("--without", nargs="+", default=[], choices=OPTIONAL, metavar="ENGINE")
    parser.add_argument("--no-build", action="store_true", help="use the last release build")
    parser.add_argument("--write", action="store_true", help="update the figures in docs/")
    given = parser.parse_args()
    if unknown := set(given.suites) - set(SUITES):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    if given.runs < 1 or not given.size > 0:
        parser.error("--runs and --size must be above 0")
    options = Options(given.runs, given.size, given.without, not given.no_build)

    # Exiting by an exception lets the servers be stopped on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for name in given.suites or SUITES:
        print(f"Running {name}", file=sys.stderr)
        with Lab(options) as lab:
            lab.start()
            tables = SUITES[name](lab)
        text = "\n\n".join(table.markdown() for table in tables)
        print(f"\n{text}\n", flush=True)
        if given.write:
            page = "cluster" if name == "cluster" else "performance"
            report.write_section(REPOSITORY / f"docs/{page}.md", name, text)
            if name == "tpch":
                report.write_chart(REPOSITORY / "docs/tpch.svg", tables[0].rows)


if __name__ == "__main__":
    try:
        main()
    except HarnessError as error:
        sys.exit(f"error: {error}")
