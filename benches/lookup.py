"""One row out of an Iceberg table of many files: Lakeway against DuckDB."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

from lookup_table import FILES_PER_MANIFEST, ROWS_PER_FILE, ensure_table, row


def attempt(command: list[str], metadata: str, key: int) -> list[float]:
    """The seconds of a first and a repeated lookup in a fresh process, whose rows are checked."""
    arguments = [*command, metadata, f"SELECT * FROM t WHERE id = {key}"]
    output = subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout
    results = [json.loads(line) for line in output.splitlines()]
    expected = [[str(value) for value in row(key)]]
    for result in results:
        if result["rows"] != expected:
            sys.exit(f"{' '.join(command)} gave {result['rows']}, not {expected}")
    return [result["seconds"] for result in results]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run lookup", description=__doc__)
    parser.add_argument("--manifests", type=positive, default=50, help="of 1,000 files each")
    parser.add_argument("--runs", type=positive, default=3, help="processes for each engine")
    options = parser.parse_args()

    files = options.manifests * FILES_PER_MANIFEST
    folder = Path(os.environ["LAKEWAY_BENCH_DATA"]).resolve() / f"lookup-{files}"
    metadata = ensure_table(folder, options.manifests)
    key = files * ROWS_PER_FILE * 5 // 8 + 3
    commands = {
        "Lakeway": [os.environ["LAKEWAY_BENCH_BINARY"], "lookup"],
        "DuckDB": [sys.executable, str(Path(__file__).with_name("lookup_duckdb.py"))],
    }
    times: dict[str, list[list[float]]] = {engine: [] for engine in commands}
    for _ in range(options.runs):
        for engine, command in commands.items():
            times[engine].append(attempt(command, metadata, key))

    medians = {engine: list(map(median, zip(*runs, strict=True))) for engine, runs in times.items()}
    pairs = zip(medians["DuckDB"], medians["Lakeway"], strict=True)
    medians["DuckDB / Lakeway"] = [theirs / ours for theirs, ours in pairs]
    print(f"One row out of {files:,} Iceberg files: seconds, median of {options.runs}\n")
    print(f"| {'Engine':<16} |   First | Repeated |\n|{'-' * 18}|--------:|---------:|")
    for label, (first, repeated) in medians.items():
        print(f"| {label:<16} | {first:>7.3f} | {repeated:>8.3f} |")
    print("\nEvery lookup gave the row that was written.")


if __name__ == "__main__":
    main()
