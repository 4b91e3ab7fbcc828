"""How an engine is driven: a line of JSON in, a line of JSON out.

A request is `{"sql": text}`, or `{"iceberg" | "parquet": {"name": ..., "path": ...}}` to give a
metadata file or a folder a name. The reply is `{"seconds": ..., "rows": ...}` or `{"error": ...}`.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence

# What an engine prints goes to standard error, from before it starts.
_REPLIES = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

Found = Sequence[Iterable[object]]


def serve(sql: Callable[[str], Found], **attach: Callable[..., object]) -> None:
    for line in sys.stdin:
        ((kind, argument),) = json.loads(line).items()
        start = time.perf_counter()
        reply: dict[str, object]
        try:
            found: Found = []
            if kind == "sql":
                found = sql(argument)
            else:
                attach[kind](**argument)
            seconds = time.perf_counter() - start
            rows = [["" if cell is None else str(cell) for cell in row] for row in found]
            reply = {"seconds": seconds, "rows": rows}
        except Exception as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), file=_REPLIES, flush=True)
