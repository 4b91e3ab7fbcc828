"""Hive metastore 2.3, from the jars in pyspark, on a Derby database."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from servers import install, network, tools
from servers.paths import SOURCE
from servers.s3 import S3
from servers.server import Launch, Server


class Metastore(Server):
    def __init__(self, s3: S3, name: str = "metastore", is_durable: bool = False) -> None:
        super().__init__(name)
        self._database = self.folder / "derby" if is_durable else "memory:metastore"
        self.uri = f"thrift://{network.HOST}:{self.port}"
        self.warehouse = self.folder / "warehouse"
        self._s3 = s3

    def prepare(self) -> Launch:
        conf = self.folder / "conf"
        conf.mkdir()
        self.warehouse.mkdir()
        write_site(conf / "core-site.xml", self._s3.hadoop_properties())
        write_site(
            conf / "hive-site.xml",
            {
                "javax.jdo.option.ConnectionURL": f"jdbc:derby:{self._database};create=true",
                "datanucleus.schema.autoCreateAll": "true",
                "datanucleus.connectionPoolingType": "HikariCP",
                # As Iceberg's manual asks: its columns may move and change type.
                "hive.metastore.disallow.incompatible.col.type.changes": "false",
                "hive.metastore.schema.verification": "false",
                "hive.metastore.warehouse.dir": f"file:{self.warehouse}",
                "hive.metastore.server.min.threads": "8",
            },
        )
        return Launch(
            [
                install.java_home() / "bin/java",
                *tools.QUICK_JVM,
                *tools.LOOPBACK_JVM,
                "-Xmx1g",
                f"-Djava.io.tmpdir={self.folder}",
                f"-Dlog4j.configurationFile={SOURCE / 'log4j2.properties'}",
                # The metastore retries a deadlock, which Derby by default notices after 20 s.
                "-Dderby.locks.deadlockTimeout=1",
                *("-cp", f"{conf}:{spark_jars()}/*:{install.jars('s3a')}/*"),
                SOURCE / "Metastore.java",
                *("-p", str(self.port)),
            ]
        )

    def variables(self) -> dict[str, str]:
        return {"LAKEWAY_TEST_METASTORE": self.uri, "LAKEWAY_TEST_WAREHOUSE": str(self.warehouse)}


def spark_jars() -> Path:
    return next(install.venv("spark").glob("lib/*/site-packages/pyspark/jars"))


def write_site(path: Path, properties: Mapping[str, str]) -> None:
    root = ElementTree.Element("configuration")
    for name, value in properties.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = value
    ElementTree.ElementTree(root).write(path, encoding="utf-8")
