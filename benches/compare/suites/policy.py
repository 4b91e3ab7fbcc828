"""What the platform's rules add to a small statement."""

from compare import tables
from compare.lab import Lab
from compare.measure import query
from compare.report import Table

EVERY_RULE = {
    "require-lifecycle": True,
    "table-name-pattern": "^[a-z][a-z0-9_]*$",
    "ctas": {"prefix": "tdl_", "lifecycle-days": 7},
    "routes": [{"schema-prefix": "routed", "catalog": "spark_catalog"}],
    "grants": [{"user": "analyst", "on": "spark_catalog.default.*", "allow": ["select"]}],
    "audit-log": "audit.jsonl",
}
STATEMENTS = {"`SELECT 1`": "SELECT 1", "One row of 1,000": "SELECT * FROM t WHERE id = 7"}


def run(lab: Lab) -> list[Table]:
    plain, guarded = lab.lakeway(), lab.lakeway()
    guarded.name = "With every rule"
    plain.sql(f"CREATE TABLE t {tables.ICEBERG} AS SELECT value AS id FROM range(1000)")
    guarded.ask(policy=EVERY_RULE)
    table = Table("Statement")
    for label, sql in STATEMENTS.items():
        times = query([plain, guarded], sql, lab.options.runs * 500)
        table.rows[label] = {name: seconds * 1000 for name, seconds in times.items()}
    return [table]
