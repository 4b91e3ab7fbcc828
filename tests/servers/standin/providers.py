"""What each catalog provider requires, hides and vends."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from servers.json_http import Json
from servers.standin import errors, s3

_S3_KEYS = ("s3-access-key-id", "s3-secret-access-key")
_JDBC_KEYS = ("jdbc-user", "jdbc-password")
_CREDENTIALS = {"jdbc-user-password": _JDBC_KEYS, "s3-secret-key": _S3_KEYS}

RESERVED = ("in-use", "metalake-in-use", "gravitino.identifier")


@dataclass(frozen=True)
class Provider:
    required: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    # From the provider's own configuration file, which the server merges into each new catalog.
    defaults: Mapping[str, str] = field(default_factory=dict)


_JDBC = Provider(required=("jdbc-url", "jdbc-driver", *_JDBC_KEYS), hidden=_JDBC_KEYS)
_PROVIDERS = {
    "hive": Provider(
        required=("metastore.uris",),
        hidden=_S3_KEYS,
        defaults={"gravitino.bypass.hive.metastore.client.capability.check": "false"},
    ),
    "lakehouse-iceberg": Provider(("catalog-backend", "uri"), _S3_KEYS + _JDBC_KEYS),
    "lakehouse-paimon": Provider(("catalog-backend", "warehouse"), _S3_KEYS + _JDBC_KEYS),
    "jdbc-mysql": _JDBC,
    "jdbc-postgresql": _JDBC,
    "fileset": Provider(),
    "model": Provider(),
}


def find(name: str) -> Provider:
    if name.lower() not in _PROVIDERS:
        raise errors.illegal(f"No catalog provider found for: {name}")
    return _PROVIDERS[name.lower()]


def credentials(properties: Mapping[str, str]) -> list[Json]:
    """The kinds that `credential-providers` names, or else those whose keys are all there."""
    complete = [kind for kind, keys in _CREDENTIALS.items() if all(map(properties.get, keys))]
    named = [kind.strip() for kind in properties.get("credential-providers", "").split(",")]
    vended = []
    for kind in list(filter(None, named)) or complete:
        # Gravitino has S3 tokens only for the paths of a fileset.
        if kind == "s3-token":
            continue
        if kind == "aws-irsa":
            seconds = int(properties.get("s3-token-expire-in-secs", 3600))
            vended.append({"credentialType": kind} | s3.temporary_keys(seconds))
            continue
        if kind not in _CREDENTIALS:
            raise errors.unsupported(f"{kind} credentials")
        if kind not in complete:
            raise errors.illegal(f"{kind} credentials need {', '.join(_CREDENTIALS[kind])}")
        info = {key: properties[key] for key in _CREDENTIALS[kind]}
        vended.append({"credentialType": kind, "expireTimeInMs": 0, "credentialInfo": info})
    return vended
