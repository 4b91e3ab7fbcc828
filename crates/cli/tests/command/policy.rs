//! `[policy]`, and `lakeway lifecycle sweep`.

use std::fs;

use serde_json::{Value, json};

use crate::Folder;

const CONFIG: &str = r#"
[catalogs.lake]
provider = "hybrid"
warehouse = "lake"

[policy]
require-lifecycle = true
table-name-pattern = "^[a-z][a-z0-9_]*$"
ctas = { prefix = "tdl_", lifecycle-days = 7 }
routes = [{ schema-prefix = "tidb", catalog = "tidb" }]
grants = [
  { user = "analyst", on = "lake.default.*", allow = ["select", "create"] },
  { user = "root", on = "*", allow = ["select", "drop"] },
]
audit-log = "${PLACE}.jsonl"
"#;

fn as_user<'a>(user: &'a str, args: &[&'a str]) -> Vec<&'a str> {
    [&["--config", "lake.toml", "--user", user], args].concat()
}

#[test]
fn the_policy_holds_for_the_user_and_cannot_be_set_aside() {
    let folder = Folder::new();
    folder.write("lake.toml", CONFIG);
    folder.csv(&as_user("analyst", &[]), "CREATE TABLE tdl_a AS SELECT 1 AS id");
    for (user, sql, words) in [
        ("analyst", "CREATE TABLE t (id int)", "needs a lifecycle"),
        ("analyst", "DROP TABLE tdl_a", "may not drop `lake.default.tdl_a`"),
        ("guest", "SELECT * FROM tdl_a", "user `guest` may not read `lake.default.tdl_a`"),
        ("analyst", "SET spark.sql.catalog.lake.warehouse=other", "may not configure"),
        ("analyst", "SET spark.sql.gravitino.uri=hunter2", "may not configure"),
    ] {
        folder.refuses(&as_user(user, &["-c", sql]), words);
    }
    let log = fs::read_to_string(folder.0.path().join("from-env.jsonl")).unwrap();
    let outcome = |line| serde_json::from_str::<Value>(line).unwrap()["outcome"].clone();
    let outcomes: Vec<_> = log.lines().map(outcome).collect();
    assert_eq!(outcomes, ["ok", "denied", "denied", "denied", "denied", "denied"]);
    assert!(!log.contains("hunter2"), "{log}");
}

#[test]
fn a_sweep_of_another_day_lists_and_cannot_delete() {
    let folder = Folder::new();
    folder.write("lake.toml", CONFIG);
    folder.csv(&as_user("analyst", &[]), "CREATE TABLE tdl_a AS SELECT 1 AS id");
    let sweep = |args: &[&'static str]| {
        as_user("root", &[&["--format", "json", "lifecycle", "sweep"], args].concat())
    };
    let listed: Value =
        serde_json::from_str(&folder.output(&sweep(&["--as-of", "2999-01-01"]))).unwrap();
    let row = &listed[0];
    assert_eq!(
        [&row["table"], &row["lifecycle_days"], &row["status"]],
        [&json!("lake.default.tdl_a"), &json!(7), &json!("expired")]
    );
    assert!(row["age_days"].as_u64() > Some(7) && row["bytes"].as_u64() > Some(0), "{row}");

    for wrong in [&["--apply", "--as-of", "2999-01-01"][..], &["--as-of", "tomorrow"]] {
        assert_eq!(folder.run(&sweep(wrong)).status.code(), Some(2));
    }
    assert_eq!(folder.output(&sweep(&["--apply"])), "[]\n");
    assert_eq!(folder.csv(&as_user("root", &[]), "SELECT * FROM tdl_a"), "id\n1\n");
}
