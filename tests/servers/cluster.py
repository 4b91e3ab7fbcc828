"""HDFS and the newer metastores, in three JVMs."""

from abc import abstractmethod
from pathlib import Path

from servers import install, kerberos, network, tools
from servers.kerberos import Kdc
from servers.metastore import spark_jars, write_site
from servers.paths import SOURCE
from servers.s3 import S3
from servers.server import Launch, Server

_HIVE_3 = "org.apache.hive:hive-standalone-metastore:3.1.3:tar.gz:bin"
_HIVE_4 = "org.apache.hive:hive-standalone-metastore-server:4.0.1:tar.gz:bin"
# A release brings no Hadoop, and the one in pyspark needs pyspark's logging.
_FROM_SPARK = ("hadoop-client", "log4j", "slf4j", "jcl", "commons-", "javax.serv", "gson", "derby")
_STORE_PASSWORD = "lakeway-test"

Settings = dict[str, str]


def servers(s3: S3) -> list[Server]:
    kdc = Kdc()
    return [Hive3(s3), Hive4(s3), kdc, Secure(s3, kdc)]


def _uri(port: int) -> str:
    return f"thrift://localhost:{port}"


def _name_service(name: str, ports: list[int]) -> Settings:
    nodes = {f"nn{index}": f"{network.HOST}:{port}" for index, port in enumerate(ports)}
    return {
        "dfs.nameservices": name,
        f"dfs.ha.namenodes.{name}": ",".join(nodes),
        **{f"dfs.namenode.rpc-address.{name}.{node}": address for node, address in nodes.items()},
        f"dfs.client.failover.proxy.provider.{name}": (
            "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
        ),
        "dfs.replication": "1",
        # Small, so that modest files have several blocks.
        "dfs.blocksize": str(2**22),
    }


class _Cluster(Server):
    """One run of `Cluster.java`. Its `conf` folder serves clients too, as on a real cluster."""

    def __init__(self, name: str, release: str, s3: S3) -> None:
        super().__init__(name)
        self.conf = self.folder / "conf"
        self._release = release
        self._s3 = s3

    @abstractmethod
    def sites(self) -> dict[str, Settings]:
        """What goes in `core-site.xml`, `hdfs-site.xml` and `hive-site.xml`, by first word."""

    def listeners(self) -> dict[int, Settings]:
        """Each port's own settings. They start in order, so `self.port` is the last."""
        return {self.port: {}}

    def java_options(self) -> list[str]:
        return []

    def libraries(self, release: Path) -> list[Path]:
        jars = release.glob("lib/*.jar")
        return [jar for jar in jars if not jar.name.startswith(("log4j", "derby"))]

    def prepare(self) -> Launch:
        release = next(install.archive(self._release).glob("apache-*"))
        schema = max(release.glob("scripts/metastore/upgrade/derby/hive-schema-?.?.0.derby.sql"))
        sites = self.sites()
        self.conf.mkdir()
        write_site(self.conf / "core-site.xml", self._s3.hadoop_properties() | sites["core"])
        write_site(self.conf / "hdfs-site.xml", sites["hdfs"])
        write_site(self.conf / "hive-site.xml", self._metastore_settings() | sites["hive"])
        listeners: list[Path] = []
        for port, settings in self.listeners().items():
            listeners.append(self.folder / f"{port}.xml")
            write_site(listeners[-1], {"metastore.thrift.port": str(port)} | settings)
        jars = [
            *(jar for jar in sorted(spark_jars().iterdir()) if jar.name.startswith(_FROM_SPARK)),
            *self.libraries(release),
            *(install.jars(name) / "*" for name in ("hdfs", "s3a")),
        ]
        return Launch(
            [
                install.java_home() / "bin/java",
                *tools.QUICK_JVM,
                *tools.LOOPBACK_JVM,
                "-Xmx768m",
                f"-Djava.io.tmpdir={self.folder}",
                f"-Dlog4j.configurationFile={SOURCE / 'log4j2.properties'}",
                "-Dderby.locks.deadlockTimeout=1",
                *self.java_options(),
                *("-cp", ":".join(map(str, [self.conf, *jars]))),
                *(SOURCE / "Cluster.java", schema, *listeners),
            ]
        )

    def _metastore_settings(self) -> Settings:
        return {
            "hive.metastore.uris": _uri(self.port),
            "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
            "javax.jdo.option.ConnectionDriverName": "org.apache.derby.jdbc.EmbeddedDriver",
            "metastore.warehouse.dir": f"file:{self.folder}/warehouse",
            "metastore.server.min.threads": "4",
            # The defaults of these two name classes of Hive's query engine.
            "metastore.expression.proxy": (
                "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy"
            ),
            "metastore.task.threads.always": (
                "org.apache.hadoop.hive.metastore.events.EventCleanerTask"
            ),
        }


class Hive3(_Cluster):
    """HDFS with a standby name node, and metastore 3.1 with and without frames."""

    def __init__(self, s3: S3) -> None:
        super().__init__("hive3", _HIVE_3, s3)
        self._name_nodes = [network.free_port(), network.free_port()]
        self._framed = network.free_port()

    def sites(self) -> dict[str, Settings]:
        return {
            "core": {"fs.defaultFS": "hdfs://plain"},
            "hdfs": _name_service("plain", self._name_nodes),
            "hive": {},
        }

    def listeners(self) -> dict[int, Settings]:
        return {self._framed: {"metastore.thrift.framed.transport.enabled": "true"}, self.port: {}}

    def variables(self) -> dict[str, str]:
        return {
            "LAKEWAY_TEST_HDFS": f"hdfs://{network.HOST}:{self._name_nodes[-1]}",
            "LAKEWAY_TEST_HADOOP_CONF": str(self.conf),
            "LAKEWAY_TEST_METASTORE_3": _uri(self.port),
            "LAKEWAY_TEST_METASTORE_FRAMED": _uri(self._framed),
        }


class Hive4(_Cluster):
    """Metastore 4.1, with and without TLS.

    Its code is that in `hive-exec`. Its schema and most libraries are those of 4.0, whose tables
    differ only where they hold column statistics.
    """

    def __init__(self, s3: S3) -> None:
        super().__init__("hive4", _HIVE_4, s3)
        self._tls = network.free_port()

    def sites(self) -> dict[str, Settings]:
        hive = {
            "metastore.warehouse.external.dir": f"file:{self.folder}/external",
            "metastore.schema.verification": "false",
        }
        return {"core": {}, "hdfs": {}, "hive": hive}

    def libraries(self, release: Path) -> list[Path]:
        newer = ("hive-", "datanucleus-")
        others = [jar for jar in super().libraries(release) if not jar.name.startswith(newer)]
        return [install.jars("hive4") / "*", *others]

    def listeners(self) -> dict[int, Settings]:
        tls = {
            "metastore.use.SSL": "true",
            "metastore.keystore.path": str(self.folder / "server.p12"),
            "metastore.keystore.password": _STORE_PASSWORD,
        }
        return {self._tls: tls, self.port: {}}

    def prepare(self) -> Launch:
        openssl = kerberos.programs() / "bin/openssl"
        new = "req -x509 -newkey rsa:2048 -noenc -days 365"
        for arguments in (
            f"{new} -subj /CN=authority -keyout ca.key -out ca.pem",
            f"{new} -subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
            " -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:false",
            "pkcs12 -export -in server.pem -inkey server.key -out server.p12"
            f" -passout pass:{_STORE_PASSWORD}",
        ):
            kerberos.run([openssl, *arguments.split()], self.folder)
        trust = "-importcert -noprompt -file ca.pem -storetype JKS -keystore ca.jks -storepass"
        keytool = install.java_home() / "bin/keytool"
        kerberos.run([keytool, *trust.split(), _STORE_PASSWORD], self.folder)
        return super().prepare()

    def variables(self) -> dict[str, str]:
        return {
            "LAKEWAY_TEST_METASTORE_4": _uri(self.port),
            "LAKEWAY_TEST_METASTORE_TLS": _uri(self._tls),
            "LAKEWAY_TEST_CERTIFICATES": str(self.folder),
        }


class Secure(_Cluster):
    """HDFS and metastore 3.1 behind Kerberos. Both offer every level of protection."""

    def __init__(self, s3: S3, kdc: Kdc) -> None:
        super().__init__("secure", _HIVE_3, s3)
        self._name_nodes = [network.free_port(), network.free_port()]
        self._kdc = kdc

    def sites(self) -> dict[str, Settings]:
        # A JVM has one login, so all its services share a principal.
        principal, keytab = f"hive/localhost@{kerberos.REALM}", str(self._kdc.service_keytab)
        return {
            "core": {
                "fs.defaultFS": "hdfs://secure",
                "fs.trash.interval": "60",
                # The metastore makes folders as its caller.
                "hadoop.proxyuser.hive.hosts": "*",
                "hadoop.proxyuser.hive.users": "*",
                "hadoop.security.authentication": "kerberos",
                "hadoop.rpc.protection": "authentication,integrity,privacy",
            },
            "hdfs": {
                **_name_service("secure", self._name_nodes),
                "dfs.namenode.kerberos.principal": principal,
                "dfs.namenode.keytab.file": keytab,
                "dfs.datanode.kerberos.principal": principal,
                "dfs.datanode.keytab.file": keytab,
                "dfs.web.authentication.kerberos.principal": f"HTTP/localhost@{kerberos.REALM}",
                "dfs.block.access.token.enable": "true",
                "dfs.data.transfer.protection": "privacy",
                "dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
                "ignore.secure.ports.for.testing": "true",
            },
            "hive": {
                "hive.metastore.sasl.enabled": "true",
                "hive.metastore.kerberos.principal": principal,
                "hive.metastore.kerberos.keytab.file": keytab,
            },
        }

    def java_options(self) -> list[str]:
        return [f"-Djava.security.krb5.conf={self._kdc.config}"]

    def variables(self) -> dict[str, str]:
        return {"LAKEWAY_TEST_SECURE_CONF": str(self.conf)}
