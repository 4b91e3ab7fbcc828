"""Checks the format, lints and types of the repository's Python."""

import subprocess
import sys

from servers import install
from servers.errors import HarnessError
from servers.paths import CACHE, REPOSITORY, SOURCE


def main() -> int:
    programs = install.venv("lint") / "bin"
    # mypy fails on a folder that holds no Python.
    typed = [folder for folder in (SOURCE, REPOSITORY / "benches") if any(folder.rglob("*.py"))]
    commands: list[install.Command] = [
        [programs / "ruff", "format", "--no-cache", "--check"],
        [programs / "ruff", "check", "--no-cache"],
        [programs / "mypy", "--cache-dir", CACHE / "mypy", *typed],
    ]
    statuses = [subprocess.call(command, cwd=REPOSITORY) for command in commands]
    return int(any(statuses))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HarnessError as error:
        sys.exit(f"error: {error}")
