"""Metalakes and catalogs, and their JSON."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from servers.json_http import Json
from servers.standin import errors, providers
from servers.standin.access import Access

_MANAGED_TYPES = ("fileset", "model")
_TYPES = ("relational", "messaging", *_MANAGED_TYPES)


def audit() -> Json:
    return {"creator": "anonymous", "createTime": _now()}


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class Entity:
    def __init__(self, request: Json, kind: str, name_pattern: str) -> None:
        self.name: str = request["name"]
        if not re.fullmatch(name_pattern, self.name, re.ASCII) or self.name == "system":
            raise errors.illegal(f"The {kind} name '{self.name}' is illegal.")
        self.comment: str | None = request.get("comment")
        self.properties: dict[str, str] = dict(request.get("properties") or {})
        _refuse_reserved(self.properties)
        self.in_use = True
        self._audit = audit()

    def _json(self, hidden: Iterable[str] = ()) -> Json:
        shown = {key: value for key, value in self.properties.items() if key not in hidden}
        return {
            "name": self.name,
            **({} if self.comment is None else {"comment": self.comment}),
            "properties": shown | {"in-use": str(self.in_use).lower()},
            "audit": self._audit,
        }


class Catalog(Entity):
    def __init__(self, request: Json) -> None:
        super().__init__(request, "catalog", r"\w[\w-]{0,63}")
        self.type: str = request["type"].lower()
        if self.type not in _TYPES:
            raise errors.illegal(f"Unknown catalog type: {self.type}")
        self.provider: str = request.get("provider") or ""
        if not self.provider and self.type in _MANAGED_TYPES:
            self.provider = self.type
        self._rules = providers.find(self.provider)
        self.properties = {**self._rules.defaults, **self.properties}
        if absent := [key for key in self._rules.required if key not in self.properties]:
            raise errors.illegal(
                "Properties or property prefixes are required and must be set: "
                f"[{', '.join(absent)}]"
            )

    def alter(self, updates: list[Json]) -> None:
        properties, comment = dict(self.properties), self.comment
        for update in updates:
            match update:
                case {"@type": "setProperty", "property": key, "value": value}:
                    _refuse_reserved([key])
                    properties[key] = value
                case {"@type": "removeProperty", "property": key}:
                    _refuse_reserved([key])
                    properties.pop(key, None)
                case {"@type": "updateComment", "newComment": new_comment}:
                    comment = new_comment
                case _:
                    raise errors.unsupported(f"the catalog update {update.get('@type')}")
        self.properties, self.comment = properties, comment
        self._audit = self._audit | {"lastModifier": "anonymous", "lastModifiedTime": _now()}

    def json(self, variant: str) -> Json:
        shown = self._json(() if variant == "v1.1" else self._rules.hidden)
        if variant == "masked":
            shown["properties"] |= {
                key: "******" for key in self._rules.hidden if key in self.properties
            }
        return shown | {"type": self.type, "provider": self.provider}


class Metalake(Entity):
    def __init__(self, request: Json, creator: str) -> None:
        super().__init__(request, "metalake", r"\w{1,64}")
        self.access = Access(owners={(): creator}, users={creator: set()})
        self.catalogs: dict[str, Catalog] = {}

    def json(self) -> Json:
        return self._json()


def _refuse_reserved(keys: Iterable[str]) -> None:
    if reserved := [key for key in keys if key in providers.RESERVED]:
        raise errors.illegal(
            "Properties or property prefixes are reserved and cannot be set: "
            f"[{', '.join(reserved)}]"
        )
