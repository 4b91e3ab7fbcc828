"""PostgreSQL and MySQL, each with a database and an administrator called `lakeway`."""

import os
import subprocess
from pathlib import Path

from servers import install, network, process, tools
from servers.errors import HarnessError
from servers.server import Launch, Server

USER = "lakeway"
PASSWORD = "lakeway-test-password"
_DATABASE = "lakeway"


class Postgres(Server):
    """Without TLS, and with a collation that does not sort by bytes."""

    def __init__(self) -> None:
        super().__init__("postgres")
        self.url = f"jdbc:postgresql://{network.HOST}:{self.port}/{_DATABASE}"

    def prepare(self) -> Launch:
        self._bin = install.conda("postgresql", "18.6") / "bin"
        data, password = self.folder / "data", self.folder / "password"
        password.write_text(PASSWORD)
        options = [
            *("--no-sync", "--auth=scram-sha-256", f"--username={USER}", f"--pwfile={password}"),
            *("--encoding=UTF8", "--locale-provider=icu", "--icu-locale=en-US"),
        ]
        postgres: list[str | Path] = [*_not_as_root(), self._bin / "postgres"]
        _set_up([*_not_as_root(), self._bin / "initdb", *options, data])
        _set_up([*postgres, "--single", "-D", data, "postgres"], f"CREATE DATABASE {_DATABASE}")
        settings = {
            "listen_addresses": network.HOST,
            "port": str(self.port),
            "unix_socket_directories": "",
            "fsync": "off",
            "max_connections": "300",
            # The others leave memory behind when the server is killed.
            "dynamic_shared_memory_type": "mmap",
            # No client may count on the server's zone being UTC.
            "timezone": "Asia/Kolkata",
        }
        return Launch([*postgres, "-D", data, *(f"--{k}={v}" for k, v in settings.items())])

    def is_ready(self) -> bool:
        address = ["-h", network.HOST, "-p", str(self.port), "-U", USER]
        return subprocess.run([self._bin / "pg_isready", "-q", *address]).returncode == 0

    def variables(self) -> dict[str, str]:
        return _variables("POSTGRES", self.url)


class MySql(Server):
    """With a certificate that nobody has signed."""

    def __init__(self) -> None:
        super().__init__("mysql")
        self.url = f"jdbc:mysql://{network.HOST}:{self.port}/{_DATABASE}"

    def prepare(self) -> Launch:
        mysqld: list[str | Path] = [
            install.conda("mysql-server", "9.6.0") / "bin/mysqld",
            "--no-defaults",
            f"--datadir={self.folder / 'data'}",
            *(["--user=root"] if os.geteuid() == 0 else []),
            *("--innodb-flush-log-at-trx-commit=0", "--innodb-redo-log-capacity=16M"),
        ]
        script = self.folder / "setup.sql"
        script.write_text(
            f"CREATE DATABASE {_DATABASE};\n"
            f"CREATE USER {USER} IDENTIFIED BY '{PASSWORD}';\n"
            f"GRANT ALL ON *.* TO {USER} WITH GRANT OPTION;\n"
            "ALTER USER root@localhost ACCOUNT LOCK;\n"
        )
        _set_up([*mysqld, "--initialize-insecure", f"--init-file={script}"])
        return Launch(
            [
                *mysqld,
                *(f"--bind-address={network.HOST}", f"--port={self.port}", "--socket=socket"),
                *("--mysqlx=OFF", "--skip-log-bin", "--performance-schema=OFF"),
                *("--max-connections=300", "--default-time-zone=+05:30"),
            ]
        )

    def variables(self) -> dict[str, str]:
        return _variables("MYSQL", self.url)


def _variables(name: str, url: str) -> dict[str, str]:
    prefix = f"LAKEWAY_TEST_{name}"
    return {prefix: url, f"{prefix}_USER": USER, f"{prefix}_PASSWORD": PASSWORD}


def _not_as_root() -> list[str]:
    """PostgreSQL does not run as root, which is what a container's only user often is."""
    if os.geteuid() != 0:
        return []
    return [tools.require("unshare", "util-linux"), "--map-user=65534", "--map-group=65534"]


def _set_up(command: list[str | Path], text: str = "") -> None:
    environment = process.environment(Launch(command))
    done = subprocess.run(command, input=text, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise HarnessError(f"could not set up a database:\n{done.stdout}{done.stderr}")
