"""MIT's Kerberos KDC, with a principal for each service and one for the tests."""

import subprocess
from pathlib import Path

from servers import install, network
from servers.errors import HarnessError
from servers.server import Launch, Server

REALM = "LAKEWAY.TEST"
_SERVICES = ("hive", "HTTP")


def programs() -> Path:
    """A prefix with Kerberos and OpenSSL."""
    return install.conda("krb5", "1.22.2")


def run(command: install.Command, folder: Path, environment: dict[str, str] | None = None) -> None:
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise HarnessError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


class Kdc(Server):
    def __init__(self) -> None:
        super().__init__("kdc")
        self.config = self.folder / "krb5.conf"
        self.service_keytab = self.folder / "services.keytab"
        self._user_keytab = self.folder / "user.keytab"

    def prepare(self) -> Launch:
        address = f"{network.HOST}:{self.port}"
        self.config.write_text(
            f"""\
[libdefaults]
default_realm = {REALM}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
[realms]
{REALM} = {{
kdc = {address}
kdc_listen = {address}
kdc_tcp_listen = {address}
database_name = {self.folder}/principals
key_stash_file = {self.folder}/stash
}}
[logging]
kdc = STDERR
"""
        )
        environment = {"KRB5_CONFIG": str(self.config), "KRB5_KDC_PROFILE": str(self.config)}
        sbin = programs() / "sbin"
        run([sbin / "kdb5_util", "create", "-s", "-P", "lakeway-test"], self.folder, environment)
        keytabs = {f"{service}/localhost": self.service_keytab for service in _SERVICES}
        for principal, keytab in (keytabs | {"analyst": self._user_keytab}).items():
            for request in (["addprinc", "-randkey"], ["ktadd", "-k", keytab.name]):
                run([sbin / "kadmin.local", *request, principal], self.folder, environment)
        return Launch([sbin / "krb5kdc", "-n", "-P", self.folder / "kdc.pid"], environment)

    def variables(self) -> dict[str, str]:
        return {
            "KRB5_CONFIG": str(self.config),
            "KRB5CCNAME": "MEMORY:tests",
            "KRB5_CLIENT_KTNAME": str(self._user_keytab),
            "LAKEWAY_TEST_KINIT": str(programs() / "bin/kinit"),
        }
