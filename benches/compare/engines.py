"""Engines as processes that take statements."""

import csv
import io
import json
import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from servers.errors import HarnessError

Rows = list[list[str]]


@dataclass(frozen=True)
class Answer:
    seconds: float
    rows: Rows


@dataclass(frozen=True)
class Place:
    """Where a process runs. Its standard error goes to `log` in the folder."""

    folder: Path
    environment: Mapping[str, str]

    def start(self, command: Sequence[str | Path]) -> subprocess.Popen[str]:
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )


class Engine(Protocol):
    name: str

    def sql(self, statement: str) -> Answer: ...


class Worker:
    """A long-lived process that speaks `workers/protocol.py`."""

    def __init__(self, name: str, place: Place, command: Sequence[str | Path]) -> None:
        self.name = name
        self._place = place
        self._process = place.start(command)

    def exchange(self, line: str) -> str:
        assert self._process.stdin and self._process.stdout
        print(line, file=self._process.stdin, flush=True)
        if not (reply := self._process.stdout.readline()):
            raise HarnessError(f"{self.name} ended: see {self._place.folder / 'log'}")
        return str(reply)

    def ask(self, **request: object) -> Answer:
        reply = json.loads(self.exchange(json.dumps(request)))
        if "error" in reply:
            raise HarnessError(f"{self.name} failed on {request}: {reply['error'][:2000]}")
        return Answer(**reply)

    def sql(self, statement: str) -> Answer:
        return self.ask(sql=statement)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


class PlainWorker(Worker):
    """Lakeway's worker, with none of Lakeway between a statement and DataFusion."""

    def sql(self, statement: str) -> Answer:
        return self.ask(plain=statement)


class Command:
    """The `lakeway` command, in a new process for each statement. Its start counts."""

    name = "Lakeway, command"

    def __init__(self, place: Place, command: Sequence[str | Path]) -> None:
        self._place = place
        self._command = command
        self.peak_bytes = 0

    def sql(self, statement: str) -> Answer:
        start = time.perf_counter()
        with self._place.start([*self._command, "--format", "csv", "-c", statement]) as process:
            assert process.stdout
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status != 0:
            raise HarnessError(f"{self.name} failed on {statement}: see {self._place.folder}/log")
        self.peak_bytes = usage.ru_maxrss * 1024
        return Answer(seconds, list(csv.reader(io.StringIO(output)))[1:])
