"""Spark with Iceberg, as the independent writer and reader. `spark_service` is its HTTP face."""

import json
import shlex

from servers import install, network, tools
from servers.metastore import Metastore
from servers.paths import SOURCE
from servers.s3 import S3
from servers.server import Launch, Server, python_module

_JARS = ("iceberg", "s3a", "jdbc")
_CATALOGS = {
    "spark_catalog": "org.apache.iceberg.spark.SparkSessionCatalog",
    "ice": "org.apache.iceberg.spark.SparkCatalog",
}


class Spark(Server):
    def __init__(self, metastore: Metastore, s3: S3) -> None:
        super().__init__("spark")
        self._metastore = metastore
        self._s3 = s3

    def prepare(self) -> Launch:
        venv = install.venv("spark")
        settings = self.folder / "settings.json"
        settings.write_text(json.dumps(self._engine() | self._catalogs(), indent=2))
        ports = str(self.port), str(self._metastore.port)
        return Launch(
            python_module(venv, "servers.spark_service", settings, *ports),
            {
                "SPARK_LOCAL_IP": network.HOST,
                "SPARK_LOCAL_HOSTNAME": "localhost",
                # Unlike extraClassPath this comes last, so Spark's own jars win a clash.
                "SPARK_DIST_CLASSPATH": ":".join(f"{install.jars(name)}/*" for name in _JARS),
                "PYSPARK_PYTHON": str(venv / "bin/python"),
            },
        )

    def variables(self) -> dict[str, str]:
        return {"LAKEWAY_TEST_SPARK": f"http://{network.HOST}:{self.port}"}

    def _engine(self) -> dict[str, str]:
        java_options = [
            *tools.QUICK_JVM,
            f"-Djava.io.tmpdir={self.folder}",
            f"-Dlog4j.configurationFile={SOURCE / 'log4j2.properties'}",
        ]
        return {
            "spark.master": "local[2]",
            "spark.driver.memory": "2g",
            "spark.driver.host": network.HOST,
            "spark.driver.bindAddress": network.HOST,
            "spark.driver.extraJavaOptions": shlex.join(java_options),
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": "2",
        }

    def _catalogs(self) -> dict[str, str]:
        warehouse = f"file:{self._metastore.warehouse}"
        hadoop = self._s3.hadoop_properties() | {
            "hive.metastore.uris": self._metastore.uri,
            "hive.exec.dynamic.partition.mode": "nonstrict",
            "hive.exec.scratchdir": str(self.folder / "scratch"),
        }
        settings = {
            "spark.sql.catalogImplementation": "hive",
            "spark.sql.warehouse.dir": warehouse,
            "spark.sql.extensions": (
                "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"
            ),
            # Nothing is cached, so that Spark always sees what another engine wrote.
            "spark.sql.filesourceTableRelationCacheSize": "0",
            "spark.sql.hive.filesourcePartitionFileCacheSize": "0",
            "spark.sql.iceberg.executor-cache.enabled": "false",
        }
        settings |= {f"spark.hadoop.{name}": value for name, value in hadoop.items()}
        for name, implementation in _CATALOGS.items():
            prefix = f"spark.sql.catalog.{name}"
            settings |= {
                prefix: implementation,
                f"{prefix}.type": "hive",
                f"{prefix}.uri": self._metastore.uri,
                f"{prefix}.warehouse": warehouse,
                f"{prefix}.cache-enabled": "false",
            }
        return settings
