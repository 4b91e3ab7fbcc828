"""What the harness tells the stand-in: its own ports and files, and where Spark and S3 are."""

from servers.json_http import Json

SERVICE_ADMIN = "admin"

settings: Json = {}
