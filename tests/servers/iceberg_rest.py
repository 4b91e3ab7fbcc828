"""Iceberg's own REST catalog handlers, over its JDBC catalog on SQLite."""

from servers import install, network, tools
from servers.paths import SOURCE
from servers.s3 import S3
from servers.server import Launch, Server


class IcebergRest(Server):
    def __init__(self, s3: S3) -> None:
        super().__init__("iceberg-rest")
        self._s3 = s3

    def prepare(self) -> Launch:
        spark = next(install.venv("spark").glob("lib/*/site-packages/pyspark/jars"))
        folders = [install.jars("iceberg-rest"), install.jars("jdbc"), spark, install.jars("s3a")]
        # Iceberg's test jar has a dummy of one of S3A's classes, so the real one comes first.
        s3a = next(install.jars("s3a").glob("hadoop-aws-*.jar"))
        hadoop = [f"-Dhadoop.{key}={value}" for key, value in self._s3.hadoop_properties().items()]
        return Launch(
            [
                install.java_home() / "bin/java",
                *tools.QUICK_JVM,
                "-Xmx384m",
                f"-Djava.io.tmpdir={self.folder}",
                f"-Dlog4j.configurationFile={SOURCE / 'log4j2.properties'}",
                *hadoop,
                *("-cp", ":".join([str(s3a), *(f"{folder}/*" for folder in folders)])),
                SOURCE / "IcebergRest.java",
                *(network.HOST, str(self.port), self.folder),
            ]
        )

    def is_ready(self) -> bool:
        return network.answers_ok(self.port, "/v1/config")

    def variables(self) -> dict[str, str]:
        return {"LAKEWAY_TEST_ICEBERG_REST": f"http://{network.HOST}:{self.port}"}
