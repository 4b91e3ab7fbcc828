"""Other engines that tests start as programs: PyIceberg, DuckDB and Iceberg's Java library."""

from servers import install
from servers.paths import SOURCE


def variables() -> dict[str, str]:
    spark_jars = next(install.venv("spark").glob("lib/*/site-packages/pyspark/jars"))
    return {
        "LAKEWAY_TEST_PEERS": str(SOURCE / "peers"),
        "LAKEWAY_TEST_PYTHON": str(install.venv("peers") / "bin/python"),
        "LAKEWAY_TEST_JAVA": str(install.java_home() / "bin/java"),
        "LAKEWAY_TEST_CLASSPATH": f"{spark_jars}/*:{install.jars('iceberg')}/*",
    }
