"""Gravitino: the installation that GRAVITINO_HOME names, or else the stand-in."""

import os
import sys
from pathlib import Path

from servers import install, network, tools
from servers.errors import HarnessError
from servers.metastore import Metastore
from servers.paths import SOURCE
from servers.server import Launch, Server, python_module

# What a server only reads. Its configuration, data and logs are made afresh beside them.
_SHARED_FOLDERS = ("bin", "libs", "catalogs", "scripts", "authorizations", "auxlib")


class Gravitino(Server):
    def __init__(self, metastore: Metastore) -> None:
        super().__init__("gravitino")
        self.uri = f"http://{network.HOST}:{self.port}"
        self._metastore = metastore

    def prepare(self) -> Launch:
        venv = install.venv("gravitino")
        if installation := os.environ.get("GRAVITINO_HOME"):
            return self._from_installation(Path(installation).resolve())
        print("GRAVITINO_HOME is not set: Gravitino is a stand-in", file=sys.stderr)
        # The stand-in has no files; the folder is there to identify its process.
        return Launch(python_module(venv, "servers.standin", str(self.port), self.folder))

    def is_ready(self) -> bool:
        return network.answers_ok(self.port, "/api/version")

    def check(self) -> Launch:
        arguments = self.uri, self._metastore.uri, self._metastore.warehouse
        return Launch(
            python_module(install.venv("gravitino"), "servers.gravitino_check", *arguments)
        )

    def variables(self) -> dict[str, str]:
        return {"LAKEWAY_TEST_GRAVITINO": self.uri}

    def _from_installation(self, installation: Path) -> Launch:
        if not (installation / "bin/gravitino.sh").is_file():
            raise HarnessError(
                f"GRAVITINO_HOME is {installation}, which has no bin/gravitino.sh: "
                "point it at an unpacked Gravitino 1.3 distribution, or unset it"
            )
        for name in _SHARED_FOLDERS:
            if (installation / name).exists():
                (self.folder / name).symlink_to(installation / name)
        conf = self.folder / "conf"
        conf.mkdir()
        (conf / "log4j2.properties").symlink_to(SOURCE / "log4j2.properties")
        store = "gravitino.entity.store.relational"
        settings = {
            "gravitino.server.webserver.host": network.HOST,
            "gravitino.server.webserver.httpPort": self.port,
            # In server mode H2 would listen on every interface.
            f"{store}.jdbcUrl": f"jdbc:h2:file:{self.folder}/data/jdbc;AUTO_SERVER=FALSE",
            f"{store}.jdbcDriver": "org.h2.Driver",
            f"{store}.jdbcUser": "gravitino",
            f"{store}.jdbcPassword": "gravitino",
            "gravitino.job.stagingDir": self.folder / "jobs",
        }
        (conf / "gravitino.conf").write_text(
            "".join(f"{name} = {value}\n" for name, value in settings.items())
        )
        return Launch(
            ["bash", self.folder / "bin/gravitino.sh", "run"],
            {
                "GRAVITINO_HOME": str(self.folder),
                # The script insists on a version, but uses it only to find the web UI.
                "GRAVITINO_VERSION": "unknown",
                "GRAVITINO_MEM": "-Xmx1g",
                "JAVA_OPTS": " ".join(tools.QUICK_JVM),
            },
        )
