"""Serves the stand-in, over HTTP and HTTPS. The argument is a JSON file of `settings`."""

import json
import ssl
import sys
from pathlib import Path
from threading import Thread

import trustme

from servers.json_http import serve
from servers.network import HOST
from servers.standin import routes
from servers.standin.settings import settings
from servers.standin.store import durable

settings.update(json.loads(Path(sys.argv[1]).read_text()))
answer = durable(routes.answer, Path(settings["store"])) if settings["store"] else routes.answer
authority = trustme.CA()
authority.cert_pem.write_to_path(settings["ca_file"])
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
authority.issue_cert(HOST).configure_cert(tls)
Thread(target=serve, args=(settings["tls_port"], answer, tls), daemon=True).start()
serve(settings["port"], answer)
