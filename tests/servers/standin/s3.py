"""Signed requests to the test S3 server: reading a file, and temporary keys."""

import hashlib
import hmac
import http.client
import json
from contextlib import closing
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from servers.json_http import Json
from servers.network import HOST
from servers.standin import errors
from servers.standin.settings import settings

# The shortest life that STS gives.
_SESSION_SECONDS = 900


def read(path: str) -> bytes:
    """The file `/bucket/key`."""
    return _send("s3", "GET", quote(path), "")


def temporary_keys(seconds: int) -> Json:
    """Keys that stop working after `seconds`, which their policy sees to."""
    end = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=seconds)
    statement = {
        "Effect": "Allow",
        "Action": ["s3:*"],
        "Resource": ["arn:aws:s3:::*"],
        "Condition": {"DateLessThan": {"aws:CurrentTime": f"{end:%Y-%m-%dT%H:%M:%SZ}"}},
    }
    form = {
        "Action": "AssumeRole",
        "Version": "2011-06-15",
        "DurationSeconds": max(seconds, _SESSION_SECONDS),
        "Policy": json.dumps({"Version": "2012-10-17", "Statement": [statement]}),
    }
    reply = ElementTree.fromstring(_send("sts", "POST", "/", urlencode(form)))
    info = {
        "access-key-id": reply.findtext(".//{*}AccessKeyId"),
        "secret-access-key": reply.findtext(".//{*}SecretAccessKey"),
        "session-token": reply.findtext(".//{*}SessionToken"),
    }
    return {"expireTimeInMs": int(end.timestamp() * 1000), "credentialInfo": info}


def _send(service: str, method: str, path: str, body: str) -> bytes:
    """A request with AWS's signature, version 4."""
    now = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    headers = {
        "content-type": "application/x-www-form-urlencoded",
        "host": f"{HOST}:{settings['s3_port']}",
        "x-amz-content-sha256": _digest(body),
        "x-amz-date": now,
    }
    names, scope = ";".join(headers), f"{now[:8]}/us-east-1/{service}/aws4_request"
    lines = [f"{name}:{value}" for name, value in headers.items()]
    canonical = "\n".join([method, path, "", *lines, "", names, _digest(body)])
    key = f"AWS4{settings['s3_secret_key']}".encode()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{_digest(canonical)}"):
        key = hmac.digest(key, part.encode(), "sha256")
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={settings['s3_access_key']}/{scope}, "
        f"SignedHeaders={names}, Signature={key.hex()}"
    )
    with closing(http.client.HTTPConnection(headers["host"], timeout=60)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        if response.status != http.HTTPStatus.OK:
            raise errors.internal(f"S3 answered {response.status}")
        return response.read()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
