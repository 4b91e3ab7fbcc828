"""Making the benchmarks' tables, and finding their files for the peers that take paths."""

from compare.engines import Worker

ICEBERG = "USING iceberg"
HIVE = "STORED AS PARQUET"

# Every column of `lineitem` is read, and the sums are exact.
LINEITEM_CHECKSUM = """count(*), sum(l_orderkey), sum(l_partkey), sum(l_suppkey), sum(l_linenumber),
    sum(l_quantity), sum(l_extendedprice), sum(l_discount), sum(l_tax), max(l_returnflag),
    max(l_linestatus), max(l_shipdate), max(l_commitdate), max(l_receiptdate),
    max(l_shipinstruct), max(l_shipmode), sum(length(l_comment))"""


def store(lakeway: Worker, table: str, stored_as: str, source: str) -> None:
    """Stores one of the TPC-H tables that the worker was last asked to generate."""
    lakeway.sql(f"CREATE TABLE {table} {stored_as} AS SELECT * FROM datafusion.public.{source}")


def metadata_file(lakeway: Worker, table: str) -> str:
    log = f"SELECT file FROM {table}.metadata_log_entries ORDER BY timestamp DESC LIMIT 1"
    return _plain(lakeway.sql(log).rows[0][0])


def folder(lakeway: Worker, table: str) -> str:
    rows = lakeway.sql(f"DESCRIBE EXTENDED {table}").rows
    return _plain(next(row[1] for row in rows if row[0] == "Location"))


def _plain(location: str) -> str:
    return location.removeprefix("file://").removeprefix("file:")
