"""What a backend does. Schemas and tables go in and out as Gravitino's JSON."""

from abc import ABC, abstractmethod
from urllib.parse import urlsplit

from servers.json_http import Json
from servers.network import HOST
from servers.standin import errors


class Backend(ABC):
    # Table properties that no request may set, and those that only a new table's may.
    reserved: tuple[str, ...] = ()
    immutable: tuple[str, ...] = ()

    @abstractmethod
    def schemas(self) -> list[str]: ...

    @abstractmethod
    def schema(self, name: str) -> Json | None: ...

    @abstractmethod
    def create_schema(self, name: str, comment: str | None, properties: dict[str, str]) -> None: ...

    def alter_schema(self, name: str, updates: list[Json]) -> None:
        raise errors.unsupported("altering this schema")

    @abstractmethod
    def drop_schema(self, name: str) -> None: ...

    @abstractmethod
    def tables(self, schema: str) -> list[str]: ...

    @abstractmethod
    def table(self, schema: str, name: str) -> Json | None: ...

    @abstractmethod
    def create_table(self, schema: str, name: str, request: Json) -> None: ...

    def alter_table(self, schema: str, name: str, updates: list[Json]) -> None:
        raise errors.unsupported("altering this table")

    def rename_table(self, old: tuple[str, ...], new: tuple[str, ...]) -> None:
        raise errors.unsupported("renaming this table")

    @abstractmethod
    def drop_table(self, schema: str, name: str, purge: bool) -> None: ...


def local_port(uri: str) -> int:
    address = urlsplit(uri.strip())
    if address.hostname not in (HOST, "localhost") or address.port is None:
        raise errors.unsupported("backends that are not on loopback")
    return address.port


def column(name: str, data_type: str | Json, comment: str | None, nullable: bool = True) -> Json:
    return {"name": name, "type": data_type, "comment": comment, "nullable": nullable}


def update_properties(properties: dict[str, str], updates: list[Json]) -> None:
    for update in updates:
        match update:
            case {"@type": "setProperty", "property": key, "value": value}:
                properties[key] = value
            case {"@type": "removeProperty", "property": key}:
                properties.pop(key, None)
            case {"@type": "updateComment", "newComment": comment}:
                properties["comment"] = comment
            case _:
                raise errors.unsupported(f"the update {update['@type']} here")
