"""Tables in PostgreSQL and MySQL."""

from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

import pg8000.dbapi
import pymysql

from servers.json_http import Json
from servers.network import HOST
from servers.standin import errors
from servers.standin.backends import types
from servers.standin.backends.base import Backend, column, local_port

_COMMON = {"short": "smallint", "long": "bigint", "string": "text", "date": "date"}
_POSTGRES = _COMMON | {"integer": "integer", "double": "double precision", "boolean": "boolean"}
_MYSQL = _COMMON | {"integer": "int", "double": "double"}
_SYSTEM_SCHEMAS = (
    "information_schema",
    "mysql",
    "performance_schema",
    "pg_catalog",
    "pg_toast",
    "sys",
)


class Jdbc(Backend):
    def __init__(self, properties: dict[str, str]) -> None:
        self._url = properties["jdbc-url"].removeprefix("jdbc:")
        self._login: Json = {
            "user": properties["jdbc-user"],
            "password": properties["jdbc-password"],
        }
        self._is_mysql = self._url.startswith("mysql:")
        self._types = _MYSQL if self._is_mysql else _POSTGRES

    def schemas(self) -> list[str]:
        rows = self._run("SELECT schema_name FROM information_schema.schemata")
        return [name for [name] in rows if name not in _SYSTEM_SCHEMAS]

    def schema(self, name: str) -> Json | None:
        return {} if name in self.schemas() else None

    def create_schema(self, name: str, comment: str | None, properties: dict[str, str]) -> None:
        self._run(f"CREATE SCHEMA {self._name(name)}")

    def drop_schema(self, name: str) -> None:
        if self.tables(name):
            raise errors.ApiError(errors.Kind.NOT_EMPTY, "NonEmptySchemaException", name)
        self._run(f"DROP SCHEMA {self._name(name)}")

    def tables(self, schema: str) -> list[str]:
        query = (
            "SELECT table_name FROM information_schema.tables "
            "WHERE table_schema = %s AND table_type = 'BASE TABLE'"
        )
        return [name for [name] in self._run(query, schema)]

    def table(self, schema: str, name: str) -> Json | None:
        if name not in self.tables(schema):
            return None
        query = (
            "SELECT column_name, data_type, is_nullable FROM information_schema.columns "
            "WHERE table_schema = %s AND table_name = %s ORDER BY ordinal_position"
        )
        columns = [
            column(field, types.from_name(kind, self._types), None, nullable == "YES")
            for field, kind, nullable in self._run(query, schema, name)
        ]
        return {"columns": columns}

    def create_table(self, schema: str, name: str, request: Json) -> None:
        if name in self.tables(schema):
            raise errors.exists("Table", name)
        columns = ", ".join(
            f"{self._name(given['name'])} "
            f"{types.to_name(given['type'], self._types, ('decimal', 'varchar', 'char'))} "
            f"{'' if given.get('nullable', True) else 'NOT NULL'}"
            for given in request["columns"]
        )
        self._run(f"CREATE TABLE {self._name(schema, name)} ({columns})")

    def rename_table(self, old: tuple[str, ...], new: tuple[str, ...]) -> None:
        if new[1] in self.tables(new[0]):
            raise errors.exists("Table", new[1])
        target = self._name(*new) if self._is_mysql else self._name(new[1])
        self._run(f"ALTER TABLE {self._name(*old)} RENAME TO {target}")

    def drop_table(self, schema: str, name: str, purge: bool) -> None:
        if purge:
            raise errors.unsupported("purging a database's table, and nor does Gravitino")
        self._run(f"DROP TABLE {self._name(schema, name)}")

    def _name(self, *parts: str) -> str:
        quote = "`" if self._is_mysql else '"'
        return ".".join(quote + part.replace(quote, quote * 2) + quote for part in parts)

    def _run(self, statement: str, *values: str) -> list[Any]:
        driver = pymysql if self._is_mysql else pg8000.dbapi
        address: Json = {"host": HOST, "port": local_port(self._url)}
        try:
            database = urlsplit(self._url).path.strip("/") or None
            connection = driver.connect(database=database, **address, **self._login)
        except driver.Error as error:
            raise errors.backend_down("Failed to connect to the database") from error
        with closing(connection):
            cursor = connection.cursor()
            cursor.execute(statement, values)
            rows = list(cursor.fetchall()) if cursor.description else []
            connection.commit()
            return rows
