"""Server processes, which may outlive the run that started them.

Each has a folder, with its log and the id of its process group.
"""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from servers import install, tools
from servers.errors import HarnessError
from servers.server import Launch

_STOP_SECONDS = 30
_TAIL_LINES = 40


def environment(launch: Launch) -> dict[str, str]:
    # Built from nothing, so that the caller's AWS, Hadoop, Spark and proxy settings cannot
    # point a server at anything real.
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(Path.home()),
        "JAVA_HOME": str(install.java_home()),
        "LC_ALL": "C.UTF-8",
        "TZ": "UTC",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        **launch.environment,
    }


def start(folder: Path, launch: Launch) -> subprocess.Popen[bytes]:
    with (folder / "log").open("wb") as log:
        child = subprocess.Popen(
            launch.command,
            cwd=folder,
            env=environment(launch),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    (folder / "pid").write_text(str(child.pid))
    return child


def stop(folder: Path) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    while (group := running_group(folder)) is not None:
        if time.monotonic() > deadline:
            raise HarnessError(f"{folder.name} (process group {group}) did not stop")
        # No state is kept, so there is nothing for a gentler signal to save.
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
        time.sleep(0.05)
    (folder / "pid").unlink(missing_ok=True)


def running_group(folder: Path) -> int | None:
    """The recorded process group, if it is still this server's and not a reuse of its id."""
    try:
        recorded = int((folder / "pid").read_text())
    except OSError, ValueError:
        return None
    listing = subprocess.check_output(
        [tools.require("ps", "ps"), "-A", "-ww", "-o", "pgid=", "-o", "args="], errors="replace"
    )
    for line in listing.splitlines():
        group, _, command = line.strip().partition(" ")
        if group == str(recorded) and str(folder) in command:
            return recorded
    return None


def log_tail(folder: Path) -> str:
    log = folder / "log"
    lines = log.read_text(errors="replace").splitlines()[-_TAIL_LINES:]
    return "\n".join([f"The end of {log}:", *lines])
