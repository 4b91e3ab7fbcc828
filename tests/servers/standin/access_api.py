"""The calls on users, roles, grants and owners. Only a metalake's owner manages the first three."""

from servers.json_http import Json
from servers.standin import api, errors
from servers.standin.access import Access, Grant, Path
from servers.standin.call import Call
from servers.standin.entities import audit

_KINDS = ("metalake", "catalog", "schema", "table")


def me(call: Call) -> Json:
    return {"principal": call.user}


def add_user(call: Call, metalake: str) -> Json:
    access, name = _managed(call, metalake), call.body["name"]
    if name in access.users:
        raise errors.exists("User", name)
    access.users[name] = set()
    return _user(access, name)


def create_role(call: Call, metalake: str) -> Json:
    access, name = _managed(call, metalake), call.body["name"]
    if name in access.roles:
        raise errors.exists("Role", name)
    access.roles[name] = {
        grant
        for target in call.body.get("securableObjects") or []
        for grant in _grants(_path(target["type"], target["fullName"]), target)
    }
    return _role(access, metalake, name)


def change_roles(call: Call, metalake: str, user: str, verb: str) -> Json:
    access, names = _managed(call, metalake), set(call.body["roleNames"])
    if user not in access.users:
        raise errors.missing("User", user)
    if absent := names - access.roles.keys():
        raise errors.missing("Role", absent.pop())
    held = access.users[user]
    access.users[user] = held | names if verb == "grant" else held - names
    return _user(access, user)


def change_grants(call: Call, metalake: str, role: str, kind: str, name: str, verb: str) -> Json:
    access, grants = _managed(call, metalake), _grants(_path(kind, name), call.body)
    if role not in access.roles:
        raise errors.missing("Role", role)
    held = access.roles[role]
    access.roles[role] = held | grants if verb == "grant" else held - grants
    return _role(access, metalake, role)


def get_owner(call: Call, metalake: str, kind: str, name: str) -> Json:
    rights, path = api.rights(call, metalake), _path(kind, name)
    rules = (rights.load_catalog, rights.load_schema, rights.load_table)
    rights.require(not path or rules[len(path) - 1](path), "getOwnerForObject")
    owner = rights.access.owners.get(path)
    return {"owner": owner and {"name": owner, "type": "user"}}


def set_owner(call: Call, metalake: str, kind: str, name: str) -> Json:
    rights, path, owner = api.rights(call, metalake), _path(kind, name), call.body["name"]
    rights.require(rights.manage(path), "setOwnerForObject")
    if owner not in rights.access.users:
        raise errors.missing("User", owner)
    rights.access.owners[path] = owner
    return {"set": True}


def _managed(call: Call, metalake: str) -> Access:
    rights = api.rights(call, metalake)
    rights.require(rights.owns(()), "manageAccess")
    return rights.access


def _path(kind: str, name: str) -> Path:
    path = () if kind.lower() == "metalake" else tuple(name.split("."))
    if _KINDS[len(path) :][:1] != (kind.lower(),):
        raise errors.illegal(f"{name} is not the name of a {kind}")
    return path


def _grants(path: Path, holder: Json) -> set[Grant]:
    return {(path, p["name"].upper(), p["condition"].lower()) for p in holder["privileges"]}


def _user(access: Access, name: str) -> Json:
    return {"user": {"name": name, "roles": sorted(access.users[name]), "audit": audit()}}


def _role(access: Access, metalake: str, name: str) -> Json:
    grants = sorted(access.roles[name])
    objects = [
        {
            "fullName": ".".join(path) or metalake,
            "type": _KINDS[len(path)],
            "privileges": [{"name": n.lower(), "condition": c} for p, n, c in grants if p == path],
        }
        for path in dict.fromkeys(path for path, _, _ in grants)
    ]
    return {"role": {"name": name, "properties": {}, "securableObjects": objects, "audit": audit()}}
