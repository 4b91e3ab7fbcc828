"""Timing engines in turn, and checking that they agree."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import median

from compare.engines import Answer, Engine, Rows
from servers.errors import HarnessError

Times = dict[str, float]


def take_turns(
    attempts: Mapping[str, Callable[[], Answer]], runs: int, once: Sequence[str] = ()
) -> tuple[Times, Rows]:
    """Each one's median time, and the rows that all gave every time.

    Each round starts with another, so that drift in the machine's speed falls on all. Those in
    `once` have only the first round.
    """
    names = list(attempts)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    expected = None
    for number in range(runs):
        for name in names[number % len(names) :] + names[: number % len(names)]:
            if number > 0 and name in once:
                continue
            answer = attempts[name]()
            seconds[name].append(answer.seconds)
            expected = answer.rows if expected is None else expected
            check(answer.rows, expected, f"{name} disagrees with {names[0]}")
    times = {name: median(values) for name, values in seconds.items()}
    print("  " + ", ".join(f"{name} {time:.3f}" for name, time in times.items()), file=sys.stderr)
    return times, expected or []


def query(engines: Sequence[Engine], sql: str, runs: int) -> Times:
    return take_turns({engine.name: partial(engine.sql, sql) for engine in engines}, runs)[0]


def check(found: Rows, expected: Rows, problem: str) -> None:
    """Order is ignored, and so are the digits in which engines round fractions differently."""
    if len(found) != len(expected):
        raise HarnessError(f"{problem}: {len(found)} rows, not {len(expected)}")
    for row, wanted in zip(_sorted(found), _sorted(expected), strict=True):
        if len(row) != len(wanted) or not all(map(_is_same, row, wanted, strict=True)):
            raise HarnessError(f"{problem}: {row}, not {wanted}")


def _sorted(rows: Rows) -> list[list[str | float]]:
    values = [[_value(cell) for cell in row] for row in rows]
    return sorted(values, key=lambda row: [(isinstance(cell, str), cell) for cell in row])


def _value(cell: str) -> str | float:
    try:
        return float(cell) if "." in cell or "E-" in cell else int(cell)
    except ValueError:
        return cell.strip()


def _is_same(found: str | float, expected: str | float) -> bool:
    if isinstance(found, str) or isinstance(expected, str):
        return found == expected
    are_whole = isinstance(found, int) and isinstance(expected, int)
    return found == expected or (
        not are_whole and math.isclose(found, expected, rel_tol=1e-7, abs_tol=0.01)
    )
