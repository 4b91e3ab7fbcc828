"""SQL databases, and Iceberg's REST catalog."""

from servers.databases import MySql, Postgres
from servers.iceberg_rest import IcebergRest
from servers.s3 import S3
from servers.server import Server


def servers(s3: S3) -> list[Server]:
    return [Postgres(), MySql(), IcebergRest(s3)]
