"""Finds the programs that the harness cannot install itself."""

import shutil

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
