"""Usage:

tests/run [ARGS]   run every test, with servers; ARGS go to `cargo test`
tests/run up       start the servers and leave them up
tests/run down     stop them
"""

import os
import shlex
import signal
import subprocess
import sys

from servers import fleet, locks, tools
from servers.errors import HarnessError
from servers.paths import SERVERS_ENV


def up() -> None:
    with locks.exclusive("servers"):
        variables = fleet.kept_up() or fleet.start()
        SERVERS_ENV.write_text(
            "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        )
    print(f"source {shlex.quote(str(SERVERS_ENV))}")


def down() -> None:
    with locks.exclusive("servers"):
        fleet.stop()


def test(arguments: list[str]) -> int:
    command = cargo_test(arguments)
    with locks.exclusive("servers"):
        variables = fleet.kept_up()
        if variables is None:
            # The lock stays held: another run must not use servers that this one will stop.
            try:
                return run(command, fleet.start())
            finally:
                fleet.stop()
    return run(command, variables)


def cargo_test(arguments: list[str]) -> list[str]:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    for_cargo, for_tests = arguments[:split], arguments[split + 1 :]
    # Cargo ignores a choice of packages beside --workspace.
    if not any(word.startswith(("-p", "--package", "--workspace")) for word in for_cargo):
        for_cargo.insert(0, "--workspace")
    if not {"--ignored", "--include-ignored"} & set(for_tests):
        for_tests.append("--include-ignored")
    return [tools.require("cargo", "Rust"), "test", "--locked", *for_cargo, "--", *for_tests]


def run(command: list[str], variables: dict[str, str]) -> int:
    status = subprocess.call(command, env=os.environ | variables)
    return status if status >= 0 else 128 - status


def main(arguments: list[str]) -> int:
    # Exiting by an exception lets the servers be stopped on the way out.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    match arguments:
        case ["up"]:
            up()
        case ["down"]:
            down()
        case ["-h" | "--help"]:
            print(__doc__, end="")
        case ["up" | "down" as command, *_]:
            raise HarnessError(f"`tests/run {command}` takes no arguments")
        case _:
            return test(arguments)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except HarnessError as error:
        sys.exit(f"error: {error}")
