"""A metalake's users, roles and owners, and Gravitino's rules for what each user may do."""

from dataclasses import dataclass, field

from servers.standin import errors

# A catalog, a schema and a table, or the first of those. The metalake itself is empty.
Path = tuple[str, ...]

# A privilege on an object, and `allow` or `deny`.
Grant = tuple[Path, str, str]


@dataclass
class Access:
    owners: dict[Path, str]
    # Each user's roles.
    users: dict[str, set[str]]
    roles: dict[str, set[Grant]] = field(default_factory=dict)

    def rights(self, user: str) -> Rights:
        if user not in self.users:
            raise errors.forbidden(f"Current user {user} doesn't exist in the metalake")
        return Rights(self, user)

    def move(self, old: Path, new: Path | None) -> None:
        """Owners and grants follow a renamed object, and go with a dropped one."""
        for path in [path for path in list(self.owners) if path[: len(old)] == old]:
            owner = self.owners.pop(path)
            if new:
                self.owners[new] = owner
        for grants in list(self.roles.values()):
            moved = {grant for grant in grants.copy() if grant[0][: len(old)] == old}
            grants -= moved
            grants |= {(new, name, condition) for _, name, condition in moved if new}


@dataclass(frozen=True)
class Rights:
    access: Access
    user: str

    def require(self, allowed: bool, operation: str) -> None:
        if not allowed:
            reason = f"User '{self.user}' is not authorized to perform operation '{operation}'"
            raise errors.forbidden(reason)

    def owns(self, path: Path) -> bool:
        """Whether the user owns the object or one above it."""
        return any(self.access.owners.get(above) == self.user for above in _lineage(path))

    def has(self, privilege: str, path: Path) -> bool:
        """Whether it is allowed on the object or above it, and nowhere denied."""
        conditions = {
            condition
            for role in self.access.users[self.user].copy()
            for on, name, condition in self.access.roles[role].copy()
            if name == privilege and on in _lineage(path)
        }
        return conditions == {"allow"}

    def load_catalog(self, path: Path) -> bool:
        return self.owns(path[:1]) or self.has("USE_CATALOG", path[:1])

    def see_schema(self, path: Path) -> bool:
        return self.owns(path[:2]) or self.has("USE_SCHEMA", path[:2])

    def load_schema(self, path: Path) -> bool:
        return self.load_catalog(path) and self.see_schema(path)

    def create_schema(self, path: Path) -> bool:
        return self.owns(path) or (self.load_catalog(path) and self.has("CREATE_SCHEMA", path))

    def manage(self, path: Path) -> bool:
        """Altering or dropping a schema, dropping a table, and giving either away."""
        return self.load_schema(path) and self.owns(path)

    def see_table(self, path: Path) -> bool:
        return self.owns(path) or self.has("SELECT_TABLE", path) or self.has("MODIFY_TABLE", path)

    def load_table(self, path: Path) -> bool:
        return self.load_schema(path) and self.see_table(path)

    def modify_table(self, path: Path) -> bool:
        return self.load_schema(path) and (self.owns(path) or self.has("MODIFY_TABLE", path))

    def create_table(self, schema: Path) -> bool:
        return self.load_schema(schema) and (self.owns(schema) or self.has("CREATE_TABLE", schema))


def _lineage(path: Path) -> list[Path]:
    return [path[:length] for length in range(len(path) + 1)]
