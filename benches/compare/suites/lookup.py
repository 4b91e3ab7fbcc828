"""One row out of an Iceberg table of many files."""

from functools import partial
from pathlib import Path

from compare import tables
from compare.engines import Answer, Worker
from compare.lab import Lab
from compare.measure import check, take_turns
from compare.report import Table
from compare.suites.lookup_table import FILES_PER_MANIFEST, ROWS_PER_FILE, ensure_table, row
from servers.paths import CACHE

MANIFESTS = 50
PEERS = ["DuckDB", "Sail", "iceberg-datafusion"]


def run(lab: Lab) -> list[Table]:
    manifests = lab.scaled(MANIFESTS)
    files = manifests * FILES_PER_MANIFEST
    folder = CACHE / "benches" / f"lookup-{files}"
    first_file = ensure_table(folder, manifests)
    lab.callback(_undo_commits, folder / "metadata", set((folder / "metadata").iterdir()))
    writer = lab.lakeway()
    writer.sql(f"CALL system.register_table('default.t', '{first_file}')")
    key = files * ROWS_PER_FILE * 5 // 8 + 3
    sql = f"SELECT * FROM t WHERE id = {key}"
    starts = {"Lakeway": lab.lakeway} | {n: partial(lab.by_path, n) for n in PEERS if lab.has(n)}
    if lab.has("Spark"):
        starts["Spark"] = lab.spark
    workers: dict[str, Worker] = {}

    def look(name: str) -> Answer:
        # A peer that takes a path sees new commits only if it opens the table again.
        opening = 0.0
        if name in PEERS:
            path = tables.metadata_file(writer, "t")
            opening = workers[name].ask(iceberg={"name": "t", "path": path}).seconds
        answer = workers[name].sql(sql)
        return Answer(opening + answer.seconds, answer.rows)

    def look_first(name: str) -> Answer:
        if name in workers:
            workers[name].close()
        workers[name] = starts[name]()
        return look(name)

    def look_after_commit(name: str) -> Answer:
        other.sql(f"INSERT INTO t VALUES {tuple(row(-1))}")
        return look(name)

    other = lab.spark()
    table = Table(f"{files:,} files")
    steps = {"First": look_first, "Repeated": look, "After Spark's commit": look_after_commit}
    for label, step in steps.items():
        attempts = {name: partial(step, name) for name in starts}
        if step is look_first and lab.has("command"):
            attempts["Lakeway, command"] = partial(lab.command().sql, sql)
        table.rows[label], rows = take_turns(attempts, lab.options.runs)
        check(rows, [[str(value) for value in row(key)]], "not the row that was written")
    return [table]


def _undo_commits(metadata: Path, original: set[Path]) -> None:
    """Leaves the table as it was made, for the next run."""
    for file in set(metadata.iterdir()) - original:
        file.unlink()
