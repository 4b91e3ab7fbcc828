"""Writes the point lookup's Iceberg table, with PyArrow and PyIceberg."""

import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.io.pyarrow import (
    compute_statistics_plan,
    data_file_statistics_from_parquet_metadata,
    parquet_path_to_id_mapping,
)
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.schema import Schema
from pyiceberg.typedef import Record
from pyiceberg.types import DoubleType, LongType, NestedField, StringType

FILES_PER_MANIFEST = 1000
ROWS_PER_FILE = 10

COLUMNS = [
    ("id", LongType()),
    *((f"count_{n}", LongType()) for n in range(5)),
    *((f"amount_{n}", DoubleType()) for n in range(5)),
    *((f"label_{n}", StringType()) for n in range(5)),
]
SCHEMA = Schema(*(NestedField(n, name, kind) for n, (name, kind) in enumerate(COLUMNS, 1)))


def row(key: int) -> list[int | float | str]:
    """The row whose `id` is `key`."""
    mixed = [(key + n) * 2654435761 % 1000003 for n in range(5)]
    return [key, *mixed, *(value + 0.5 for value in mixed), *(f"label-{value}" for value in mixed)]


def write_files(folder: Path, manifest: int) -> list[DataFile]:
    """Writes the data files of one manifest. Each holds a range of `id` that no other does."""
    folder = folder / "data" / str(manifest)
    folder.mkdir(parents=True)
    count = FILES_PER_MANIFEST * ROWS_PER_FILE
    columns = zip(*map(row, range(manifest * count, (manifest + 1) * count)), strict=True)
    rows = pa.table([list(column) for column in columns], schema=SCHEMA.as_arrow())
    plan, ids = compute_statistics_plan(SCHEMA, {}), parquet_path_to_id_mapping(SCHEMA)
    files = []
    for number in range(FILES_PER_MANIFEST):
        path = folder / f"{number}.parquet"
        footers: list[pq.FileMetaData] = []
        piece = rows.slice(number * ROWS_PER_FILE, ROWS_PER_FILE)
        pq.write_table(
            piece, path, metadata_collector=footers, store_schema=False, use_dictionary=False
        )
        statistics = data_file_statistics_from_parquet_metadata(footers[0], plan, ids)
        files.append(
            DataFile.from_args(
                content=DataFileContent.DATA,
                file_path=f"file://{path}",
                file_format=FileFormat.PARQUET,
                partition=Record(),
                file_size_in_bytes=path.stat().st_size,
                **statistics.to_serialized_dict(),
            )
        )
    return files


def ensure_table(folder: Path, manifests: int) -> str:
    """The metadata file of the table in `folder`, which is written unless it is there in full."""
    pointer = folder / "current-metadata"
    if not pointer.exists():
        print(f"Writing {manifests * FILES_PER_MANIFEST:,} files in {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        catalog = InMemoryCatalog("bench", warehouse=f"file://{folder}")
        catalog.create_namespace("bench")
        table = catalog.create_table("bench.t", SCHEMA, location=f"file://{folder}")
        with ProcessPoolExecutor() as pool:
            for files in pool.map(partial(write_files, folder), range(manifests)):
                with (
                    table.transaction() as change,
                    change.update_snapshot().fast_append() as append,
                ):
                    for file in files:
                        append.append_data_file(file)
        pointer.write_text(table.metadata_location)
    return pointer.read_text()
