"""Finds the programs that the harness cannot install itself."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

from servers.errors import HarnessError

# The servers are short-lived and share the machine with the compiler.
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.timezone=UTC"]
# What `listenOnLoopback`, in the Java programs, needs.
LOOPBACK_JVM = ["--add-opens=java.base/java.net=ALL-UNNAMED", "-Djava.net.preferIPv4Stack=true"]


def require(program: str, product: str) -> str:
    path = shutil.which(program)
    if path is None:
        raise HarnessError(f"the tests need {product}, but found no `{program}`: install it")
    return path


@functools.cache
def java_home() -> Path:
    """The JDK that JAVA_HOME names, or else the one on PATH."""
    chosen = os.environ.get("JAVA_HOME")
    java = require(f"{chosen}/bin/java" if chosen else "java", "a JDK 17")
    settings = subprocess.run(
        [java, "-XshowSettings:properties", "-version"], capture_output=True, text=True
    ).stderr
    found = dict(re.findall(r"^\s*(\S+) = (.*)$", settings, re.MULTILINE))
    version = found.get("java.specification.version", "of an unknown version")
    if version != "17":
        raise HarnessError(f"the tests need a JDK 17, but {java} is Java {version}: set JAVA_HOME")
    home = Path(found["java.home"])
    if not (home / "bin/javac").exists():
        raise HarnessError(f"the tests need a JDK 17, but {home} is only a JRE: set JAVA_HOME")
    return home
