"""Keeps runs that share a cache folder out of each other's way."""

import fcntl
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from servers.paths import CACHE


@contextmanager
def exclusive(name: str) -> Iterator[None]:
    path = CACHE / "locks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another run to release {path}", file=sys.stderr)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
