"""A request, once its sender is known."""

from dataclasses import dataclass

from servers.json_http import Json


@dataclass(frozen=True)
class Call:
    user: str
    # The first part of the path, which picks another set-up of the server. See `routes`.
    variant: str
    query: dict[str, str]
    body: Json

    def flag(self, name: str) -> bool:
        return self.query.get(name, "").lower() == "true"
