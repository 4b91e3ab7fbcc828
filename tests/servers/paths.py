"""Where the harness reads and writes."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
REPOSITORY = SOURCE.parent.parent

# env.sh gives the default.
CACHE = Path(os.environ["LAKEWAY_CACHE"]).resolve()
INSTALLS = CACHE / "installs"
RUN = Path(os.environ.get("LAKEWAY_RUN", CACHE / "run")).resolve()
SERVERS_ENV = CACHE / "servers.env"
