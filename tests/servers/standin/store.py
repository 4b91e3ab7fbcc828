"""Keeps the metalakes in a file, for a stand-in that is killed and started again."""

import pickle
from collections.abc import Callable
from pathlib import Path

from servers.json_http import Json, Request
from servers.standin.api import metalakes

Answer = Callable[[Request], tuple[int, Json]]


def durable(answer: Answer, file: Path) -> Answer:
    """Loads what `file` holds, and saves each change there before it is acknowledged."""
    if file.exists():
        metalakes.update(pickle.loads(file.read_bytes()))

    def answer_and_save(request: Request) -> tuple[int, Json]:
        reply = answer(request)
        if request.method != "GET":
            file.write_bytes(pickle.dumps(metalakes))
        return reply

    return answer_and_save
