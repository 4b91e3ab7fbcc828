"""HDFS, newer metastores, and Kerberos."""

from servers.s3 import S3
from servers.server import Server


def servers(s3: S3) -> list[Server]:
    return []
