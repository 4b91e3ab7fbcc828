"""What the harness needs to know about a server."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from servers import network
from servers.paths import RUN, SOURCE


@dataclass(frozen=True)
class Launch:
    """How to start a server in the foreground.

    The command line must name the server's folder: that is how `process.stop` tells the
    server from a stranger that was given the same process id.
    """

    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)


def python_module(venv: Path, module: str, *arguments: str | Path) -> list[str | Path]:
    """A command that runs one of this package's modules with a virtual environment's packages."""
    return ["env", f"PYTHONPATH={SOURCE.parent}", venv / "bin/python", "-m", module, *arguments]


class Server(ABC):
    """All servers start at once, so one that needs another waits for it by itself."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = RUN / name
        self.port = network.free_port()

    @abstractmethod
    def prepare(self) -> Launch:
        """Installs the server and writes its configuration into `folder`, which is empty."""

    @abstractmethod
    def variables(self) -> dict[str, str]:
        """The environment variables that lead the tests to this server."""

    def is_ready(self) -> bool:
        return network.is_listening(self.port)

    def check(self) -> Launch | None:
        """A command that must succeed once every server is ready."""
        return None
