"""MinIO, as the S3 server."""

from servers import install, network
from servers.server import Launch, Server

_VERSION = "2025.01.20.14.49.07"
_BUCKETS = ("lake", "other")
_ACCESS_KEY = "lakeway-test-access"
_SECRET_KEY = "lakeway-test-secret"


class S3(Server):
    def __init__(self, name: str = "s3") -> None:
        super().__init__(name)
        self.endpoint = f"http://{network.HOST}:{self.port}"

    def prepare(self) -> Launch:
        minio = install.conda("minio-server", _VERSION) / "bin/minio"
        data = self.folder / "data"
        # MinIO takes each top-level folder as a bucket.
        for bucket in _BUCKETS:
            (data / bucket).mkdir(parents=True)
        address = f"{network.HOST}:{self.port}"
        return Launch(
            [minio, "server", "--address", address, "--certs-dir", self.folder / "certs", data],
            {
                "HOME": str(self.folder),
                "MINIO_ROOT_USER": _ACCESS_KEY,
                "MINIO_ROOT_PASSWORD": _SECRET_KEY,
                "MINIO_BROWSER": "off",
                "MINIO_UPDATE": "off",
                "MINIO_CALLHOME_ENABLE": "off",
            },
        )

    def is_ready(self) -> bool:
        return network.answers_ok(self.port, "/minio/health/cluster")

    def variables(self) -> dict[str, str]:
        return {
            "LAKEWAY_TEST_S3_ENDPOINT": self.endpoint,
            "LAKEWAY_TEST_S3_ACCESS_KEY": _ACCESS_KEY,
            "LAKEWAY_TEST_S3_SECRET_KEY": _SECRET_KEY,
        }

    def hadoop_properties(self) -> dict[str, str]:
        """What lets a Hadoop client reach this server, as `s3a://` or `s3://`."""
        return {
            "fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
            "fs.s3a.endpoint": self.endpoint,
            "fs.s3a.endpoint.region": "us-east-1",
            "fs.s3a.path.style.access": "true",
            "fs.s3a.connection.ssl.enabled": "false",
            # The default chain ends at the instance metadata service.
            "fs.s3a.aws.credentials.provider": (
                "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
            ),
            "fs.s3a.access.key": _ACCESS_KEY,
            "fs.s3a.secret.key": _SECRET_KEY,
            "fs.s3a.fast.upload.buffer": "array",
            # A test that names a wrong bucket should fail soon.
            "fs.s3a.attempts.maximum": "2",
            "fs.s3a.retry.limit": "2",
        }
