"""Gravitino's types, to and from the names that Hive and Spark write."""

import re
from collections.abc import Mapping

from servers.json_http import Json
from servers.standin import errors

Type = str | Json

SAME = {name: name for name in ("boolean", "float", "double", "string", "binary", "date")}


def to_name(data_type: Type, primitives: Mapping[str, str], sized: tuple[str, ...]) -> str:
    """`sized` are the types that are written alike on both sides, with their numbers."""

    def name(inner: Type) -> str:
        return to_name(inner, primitives, sized)

    match data_type:
        case {"type": "list", "elementType": element}:
            return f"array<{name(element)}>"
        case {"type": "map", "keyType": key, "valueType": value}:
            return f"map<{name(key)},{name(value)}>"
        case {"type": "struct", "fields": list(fields)}:
            members = ",".join(f"{field['name']}:{name(field['type'])}" for field in fields)
            return f"struct<{members}>"
        case str() if data_type in primitives:
            return primitives[data_type]
        case str() if re.fullmatch(rf"({'|'.join(sized)})\([\d,]+\)", data_type):
            return data_type
    raise errors.illegal(f"Not a supported type: {data_type}")


def from_name(name: str, primitives: Mapping[str, str]) -> Type:
    kind, _, rest = name.partition("<")
    parts = _split(rest[:-1])
    match kind:
        case "array":
            return list_of(from_name(parts[0], primitives))
        case "map":
            return map_of(*(from_name(part, primitives) for part in parts))
        case "struct":
            pairs = [part.split(":", 1) for part in parts]
            fields = [
                {"name": n, "type": from_name(t, primitives), "nullable": True} for n, t in pairs
            ]
            return {"type": "struct", "fields": fields}
    if name.startswith(("decimal(", "varchar(", "char(")):
        return name
    known = [own for own, other in primitives.items() if other == name]
    return known[0] if known else {"type": "external", "catalogString": name}


def list_of(element: Type) -> Json:
    return {"type": "list", "containsNull": True, "elementType": element}


def map_of(key: Type, value: Type) -> Json:
    return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}


def _split(text: str) -> list[str]:
    """At the commas that are outside all brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "<(") - (character in ">)")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts
