"""Gravitino, with access control: the stand-in, and the installation that GRAVITINO_HOME names."""

import json
import os
import sys
from pathlib import Path

from servers import install, network, tools
from servers.errors import HarnessError
from servers.metastore import Metastore
from servers.paths import SOURCE
from servers.s3 import S3
from servers.server import Launch, Server, python_module
from servers.spark import Spark
from servers.standin.settings import SERVICE_ADMIN

# What a server only reads. Its configuration, data and logs are made afresh beside them.
_SHARED_FOLDERS = ("bin", "libs", "catalogs", "scripts", "authorizations", "auxlib")


def servers(metastore: Metastore, spark: Spark, s3: S3) -> list[Server]:
    """The last one is the tests' Gravitino."""
    stand_in = StandIn(metastore, spark, s3)
    if installation := os.environ.get("GRAVITINO_HOME"):
        return [stand_in, Installed(metastore, Path(installation).resolve())]
    print("GRAVITINO_HOME is not set: Gravitino is a stand-in", file=sys.stderr)
    return [stand_in]


class Gravitino(Server):
    def __init__(self, name: str, metastore: Metastore) -> None:
        super().__init__(name)
        self.uri = f"http://{network.HOST}:{self.port}"
        self._metastore = metastore

    def is_ready(self) -> bool:
        return network.answers_ok(self.port, "/api/version")

    def check(self) -> Launch:
        arguments = self.uri, self._metastore.uri, self._metastore.warehouse
        return Launch(python_module(install.venv("standin"), "servers.gravitino_check", *arguments))

    def variables(self) -> dict[str, str]:
        return {"LAKEWAY_TEST_GRAVITINO": self.uri}


class StandIn(Gravitino):
    def __init__(
        self,
        metastore: Metastore,
        spark: Spark,
        s3: S3,
        name: str = "standin",
        is_durable: bool = False,
    ) -> None:
        super().__init__(name, metastore)
        self._store = str(self.folder / "metalakes") if is_durable else None
        self._spark, self._s3 = spark, s3
        self._tls_port = network.free_port()
        self._ca_file = str(self.folder / "ca.pem")

    def prepare(self) -> Launch:
        s3 = self._s3.variables()
        settings = {
            "port": self.port,
            "tls_port": self._tls_port,
            "ca_file": self._ca_file,
            "store": self._store,
            "spark_port": self._spark.port,
            "s3_port": self._s3.port,
            "s3_access_key": s3["LAKEWAY_TEST_S3_ACCESS_KEY"],
            "s3_secret_key": s3["LAKEWAY_TEST_S3_SECRET_KEY"],
        }
        path = self.folder / "settings.json"
        path.write_text(json.dumps(settings))
        return Launch(python_module(install.venv("standin"), "servers.standin", path))

    def variables(self) -> dict[str, str]:
        return super().variables() | {
            "LAKEWAY_TEST_STANDIN": self.uri,
            "LAKEWAY_TEST_STANDIN_TLS": f"https://{network.HOST}:{self._tls_port}",
            "LAKEWAY_TEST_STANDIN_CA": self._ca_file,
            "LAKEWAY_TEST_GRAVITINO_PYTHON": str(install.venv("standin") / "bin/python"),
        }


class Installed(Gravitino):
    def __init__(self, metastore: Metastore, installation: Path) -> None:
        super().__init__("gravitino", metastore)
        self._installation = installation

    def prepare(self) -> Launch:
        installation = self._installation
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
            "gravitino.authorization.enable": "true",
            "gravitino.authorization.serviceAdmins": SERVICE_ADMIN,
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
