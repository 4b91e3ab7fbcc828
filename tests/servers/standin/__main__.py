"""Serves the stand-in on the port that the first argument gives."""

import sys

from servers.json_http import serve
from servers.standin.routes import answer

serve(int(sys.argv[1]), answer)
