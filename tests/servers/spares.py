"""A second S3 server, metastore and stand-in, which one test starts, kills and starts again.

They keep their data on disk. Each folder has a `start` script, to run in a new process group.
"""

import shlex

from servers import process
from servers.gravitino import StandIn
from servers.metastore import Metastore
from servers.paths import RUN
from servers.s3 import S3
from servers.spark import Spark


def prepare(spark: Spark) -> dict[str, str]:
    """Writes the scripts, and returns the test's environment."""
    s3 = S3("spare-s3")
    metastore = Metastore(s3, "spare-metastore", is_durable=True)
    stand_in = StandIn(metastore, spark, s3, "spare-standin", is_durable=True)
    for server in (s3, metastore, stand_in):
        server.folder.mkdir()
        launch = server.prepare()
        variables = [f"{name}={value}" for name, value in process.environment(launch).items()]
        command = shlex.join(["env", "-i", *variables, *map(str, launch.command)])
        # With the id on record, `fleet.stop` ends what an interrupted test leaves.
        (server.folder / "start").write_text(f"echo $$ > pid\nexec {command} >> log 2>&1\n")
    return {
        "LAKEWAY_TEST_SPARES": str(RUN),
        "LAKEWAY_TEST_SPARE_S3": s3.endpoint,
        "LAKEWAY_TEST_SPARE_METASTORE": metastore.uri,
        "LAKEWAY_TEST_SPARE_STANDIN": stand_in.uri,
    }
