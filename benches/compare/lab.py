"""A metastore, an S3 server behind a delay, and engines that are set up to reach them."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from compare.engines import Command, Place, PlainWorker, Worker
from servers import install, network, process
from servers.errors import HarnessError
from servers.metastore import Metastore
from servers.paths import REPOSITORY, RUN, SOURCE
from servers.s3 import S3
from servers.server import Launch, Server

S3_DELAY_MILLISECONDS = 20
PROGRAMS = Path(os.environ["CARGO_TARGET_DIR"]) / "release"
_SERVE: list[str | Path] = [PROGRAMS / "lakeway-benches", "serve"]
_SESSION_CATALOG = "org.apache.iceberg.spark.SparkSessionCatalog"


@dataclass(frozen=True)
class Options:
    runs: int
    # Sizes as a share of the standard ones.
    size: float
    without: Sequence[str]
    build: bool


class Lab(ExitStack):
    """Everything that it starts ends with it."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options
        self._s3 = S3()
        self.metastore = Metastore(self._s3)
        self._delay_port = network.free_port()
        self._s3.endpoint = f"http://{network.HOST}:{self._delay_port}"
        self._keys = self._s3.hadoop_properties()
        variables = {
            "PYTHONPATH": os.environ["PYTHONPATH"],
            "HOME": str(RUN / "engines"),
            "AWS_ENDPOINT_URL": self._s3.endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": self._keys["fs.s3a.endpoint.region"],
            "AWS_ACCESS_KEY_ID": self._keys["fs.s3a.access.key"],
            "AWS_SECRET_ACCESS_KEY": self._keys["fs.s3a.secret.key"],
            "SPARK_LOCAL_IP": network.HOST,
            "SPARK_LOCAL_HOSTNAME": "localhost",
            "SPARK_DIST_CLASSPATH": ":".join(f"{install.jars(n)}/*" for n in ("iceberg", "s3a")),
        }
        self.place = Place(RUN / "engines", process.environment(Launch([], variables)))

    def start(self) -> None:
        self._build("--workspace", "--bin", "lakeway", "--bin", "lakeway-benches")
        shutil.rmtree(RUN, ignore_errors=True)
        self.place.folder.mkdir(parents=True)
        self._launch(self._s3)
        self._launch(self.metastore)
        numbers = self._delay_port, self._s3.port, S3_DELAY_MILLISECONDS
        self._delay = self.worker(
            "delay", PROGRAMS / "lakeway-benches", "delay", *map(str, numbers)
        )

    def use_new_metastore(self, name: str) -> None:
        """For the engines that start from now on."""
        self.metastore = Metastore(self._s3, name)
        self._launch(self.metastore)

    def s3_requests(self) -> int:
        return int(self._delay.exchange(""))

    def has(self, engine: str) -> bool:
        return engine not in self.options.without

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.options.size))

    def worker(self, name: str, *command: str | Path) -> Worker:
        worker = Worker(name, self.place, command)
        self.callback(worker.close)
        return worker

    def lakeway(self, schema: str = "default") -> Worker:
        worker = self.worker("Lakeway", *_SERVE)
        for key, value in self._lakeway_settings().items():
            worker.sql(f"SET {key}={value}")
        worker.sql(f"USE spark_catalog.{schema}")
        return worker

    def command(self, schema: str = "default", *more: str) -> Command:
        pairs = [f"--conf={key}={value}" for key, value in self._lakeway_settings().items()]
        return Command(self.place, [PROGRAMS / "lakeway", *pairs, *more, "-c", f"USE {schema}"])

    def datafusion(self) -> Worker:
        worker = PlainWorker("DataFusion", self.place, _SERVE)
        self.callback(worker.close)
        return _with_decimals(worker)

    def iceberg_datafusion(self) -> Worker:
        self._build("--manifest-path", REPOSITORY / "benches/iceberg-datafusion/Cargo.toml")
        return _with_decimals(
            self.worker("iceberg-datafusion", PROGRAMS / "iceberg-datafusion-peer")
        )

    def duckdb(self) -> Worker:
        return self.worker("DuckDB", sys.executable, "-m", "compare.workers.duck")

    def sail(self) -> Worker:
        return self.worker("Sail", sys.executable, "-m", "compare.workers.sail")

    def spark(self, schema: str = "default") -> Worker:
        python = install.venv("spark") / "bin/python"
        settings = json.dumps(self._spark_settings())
        worker = self.worker("Spark", python, "-m", "compare.workers.spark", settings)
        worker.sql(f"USE {schema}")
        return worker

    def by_path(self, name: str) -> Worker:
        """One of the peers that have no metastore, and are given files."""
        return {
            "DataFusion": self.datafusion,
            "iceberg-datafusion": self.iceberg_datafusion,
            "DuckDB": self.duckdb,
            "Sail": self.sail,
        }[name]()

    def _launch(self, server: Server) -> None:
        server.folder.mkdir()
        child = process.start(server.folder, server.prepare())
        self.callback(process.stop, server.folder)
        while not server.is_ready():
            if child.poll() is not None:
                raise HarnessError(f"{server.name} ended. {process.log_tail(server.folder)}")
            time.sleep(0.25)

    def _build(self, *arguments: str | Path) -> None:
        if self.options.build:
            subprocess.run(["cargo", "build", "--release", "--locked", *arguments], check=True)

    def _shared_settings(self) -> dict[str, str]:
        return {
            "spark.sql.catalog.spark_catalog": _SESSION_CATALOG,
            "spark.sql.catalog.spark_catalog.type": "hive",
            "spark.sql.catalog.spark_catalog.s3.endpoint": self._s3.endpoint,
            "spark.sql.catalog.spark_catalog.s3.path-style-access": "true",
            "spark.sql.catalog.spark_catalog.s3.access-key-id": self._keys["fs.s3a.access.key"],
            "spark.sql.catalog.spark_catalog.s3.secret-access-key": self._keys["fs.s3a.secret.key"],
            "spark.sql.catalog.spark_catalog.client.region": self._keys["fs.s3a.endpoint.region"],
            "spark.sql.warehouse.dir": f"file:{self.metastore.warehouse}",
            "spark.hadoop.hive.metastore.uris": self.metastore.uri,
        }

    def _lakeway_settings(self) -> dict[str, str]:
        return self._shared_settings() | {_DECIMALS: "true"}

    def _spark_settings(self) -> dict[str, str]:
        logging = f"-Dlog4j.configurationFile={SOURCE / 'log4j2.properties'}"
        return (
            self._shared_settings()
            | {f"spark.hadoop.{key}": value for key, value in self._keys.items()}
            | {
                "spark.master": "local[*]",
                "spark.driver.memory": "8g",
                "spark.driver.host": network.HOST,
                "spark.driver.bindAddress": network.HOST,
                "spark.driver.extraJavaOptions": logging,
                "spark.ui.enabled": "false",
                "spark.sql.session.timeZone": "UTC",
                # The tuning guide's two or three tasks for each core.
                "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
                "spark.sql.catalogImplementation": "hive",
                "spark.hadoop.hive.exec.dynamic.partition.mode": "nonstrict",
                "spark.sql.extensions": (
                    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"
                ),
                # With the cache it would not see another engine's commits.
                "spark.sql.catalog.spark_catalog.cache-enabled": "false",
            }
        )


# As a float, `0.06 + 0.01` falls short of 0.07, and TPC-H's query 6 has a wrong answer.
_DECIMALS = "datafusion.sql_parser.parse_float_as_decimal"


def _with_decimals(worker: Worker) -> Worker:
    worker.sql(f"SET {_DECIMALS} = true")
    return worker
