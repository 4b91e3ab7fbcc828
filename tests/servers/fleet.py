"""Starts, finds and stops the servers as one set. Callers hold the `servers` lock."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time

from servers import catalogs, cluster, gravitino, network, peers, process, spares, tools
from servers.errors import HarnessError
from servers.metastore import Metastore
from servers.paths import RUN, SERVERS_ENV, SOURCE
from servers.s3 import S3
from servers.server import Server
from servers.spark import Spark

_STATE = RUN / "state.json"
# Generous, because a build may be holding every core.
_START_SECONDS = 600
_CHECK_SECONDS = 180


def _servers() -> list[Server]:
    s3 = S3()
    metastore = Metastore(s3)
    stores = catalogs.servers(s3)
    spark = Spark(metastore, s3)
    metalakes = gravitino.servers(metastore, spark, s3)
    return [s3, metastore, *stores, *cluster.servers(s3), spark, *metalakes]


def start() -> dict[str, str]:
    """Starts every server with no data, and returns the tests' environment."""
    stop()
    # Asked for before anything is installed, which takes minutes.
    tools.require("mvn", "Maven")
    tools.require("micromamba", "micromamba")
    tools.require("ps", "ps")

    if RUN.exists():
        shutil.rmtree(RUN)
    servers = _servers()
    for server in servers:
        server.folder.mkdir(parents=True)
    variables = {"AWS_EC2_METADATA_DISABLED": "true"} | peers.variables()
    variables |= spares.prepare(next(it for it in servers if isinstance(it, Spark)))
    launches = {server: server.prepare() for server in servers}

    print(f"Starting {', '.join(server.name for server in servers)}", file=sys.stderr)
    began = time.monotonic()
    try:
        _wait({server: process.start(server.folder, how) for server, how in launches.items()})
        for server in servers:
            _check(server)
    except BaseException:
        stop()
        raise
    print(f"Servers ready in {time.monotonic() - began:.0f} s; logs in {RUN}", file=sys.stderr)

    for server in servers:
        variables |= server.variables()
    ports = {server.name: server.port for server in servers}
    _STATE.write_text(json.dumps({"setup": _setup(), "ports": ports, "variables": variables}))
    return variables


def kept_up() -> dict[str, str] | None:
    """The tests' environment, if the servers of an earlier `up` are all alive and current."""
    if not SERVERS_ENV.exists():
        return None
    try:
        state = json.loads(_STATE.read_text())
    except OSError, ValueError:
        return None
    if state.get("setup") != _setup():
        print("The servers that are up have an older set-up; replacing them", file=sys.stderr)
        return None
    for name, port in state["ports"].items():
        if process.running_group(RUN / name) is None or not network.is_listening(port):
            print(f"{name} is no longer up; replacing all servers", file=sys.stderr)
            return None
    return dict(state["variables"])


def stop() -> None:
    """Stops whatever was started. Logs and data stay until the next start."""
    SERVERS_ENV.unlink(missing_ok=True)
    _STATE.unlink(missing_ok=True)
    for record in list(RUN.glob("*/pid")):
        process.stop(record.parent)


def _wait(children: dict[Server, subprocess.Popen[bytes]]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    waiting = list(children)
    while waiting := [server for server in waiting if not server.is_ready()]:
        for server, child in children.items():
            if (status := child.poll()) is not None:
                raise _failure(server, f"exited with status {status}")
        if time.monotonic() > deadline:
            raise _failure(waiting[0], f"was not ready after {_START_SECONDS} s")
        time.sleep(0.25)


def _check(server: Server) -> None:
    check = server.check()
    if check is None:
        return
    try:
        subprocess.run(
            check.command, env=process.environment(check), timeout=_CHECK_SECONDS, check=True
        )
    except subprocess.SubprocessError as error:
        raise _failure(server, "failed its check") from error


def _failure(server: Server, what: str) -> HarnessError:
    return HarnessError(f"{server.name} {what}. {process.log_tail(server.folder)}")


def _setup() -> str:
    """A digest of everything that decides how the servers behave."""
    digest = hashlib.sha256(os.environ.get("GRAVITINO_HOME", "").encode())
    for path in sorted(SOURCE.rglob("*")):
        if path.suffix in {".py", ".java", ".txt", ".xml", ".properties"}:
            digest.update(path.read_bytes())
    return digest.hexdigest()
