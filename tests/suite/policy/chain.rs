//! What interceptors see and hear, and the audit log.

use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use lakeway::sql::{Interceptor, Outcome, Request, add_interceptor};
use lakeway::{Error, LakeSql, Result};
use serde_json::{Value, json};

use super::{admin, path, under};

/// Each line's kind, inputs, outputs, rows and outcome.
fn logged(log: &str) -> Vec<String> {
    let brief = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        assert_eq!(line["user"], "ann");
        chrono::DateTime::parse_from_rfc3339(line["time"].as_str().unwrap()).unwrap();
        assert!(line["elapsed_ms"].as_f64() >= Some(0.0));
        let fields =
            ["kind", "inputs", "outputs", "rows", "outcome"].map(|key| line[key].to_string());
        fields.join(" ").replace('"', "").replace("lake.shop.", "")
    };
    std::fs::read_to_string(log).unwrap().lines().map(brief).collect()
}

#[tokio::test]
async fn each_statement_gets_one_line_with_its_resolved_tables() {
    let admin = admin().await;
    let log = path(&admin, "audit.jsonl");
    let user = under(&admin, json!({ "audit-log": log })).await;
    let statements = [
        ("CREATE TABLE a AS SELECT * FROM range(3)", "create_table_as [] [a] 3 ok"),
        ("CREATE TABLE b LIKE a", "create_table [a] [b] 0 ok"),
        ("INSERT INTO b SELECT * FROM a", "insert [a] [b] 3 ok"),
        ("INSERT OVERWRITE b VALUES (1), (2)", "overwrite [] [b] 2 ok"),
        ("CREATE VIEW v AS SELECT * FROM b", "create_view [b] [v] 0 ok"),
        ("CREATE TEMP VIEW t AS SELECT * FROM v", "create_view [v,b] [] 0 ok"),
        ("WITH b AS (SELECT * FROM A) SELECT * FROM b", "query [a] [] 3 ok"),
        ("SELECT * FROM a WHERE value IN (SELECT * FROM t)", "query [a,v,b] [] 2 ok"),
        ("SELECT operation FROM a.snapshots", "query [a] [] 1 ok"),
        ("SELECT 1 / (value - value) FROM a", "query [a] [] 0 failed"),
        ("SELECT * FROM absent", "query [] [] 0 failed"),
        ("SELEC 'hunter2'", "unknown [] [] 0 failed"),
        ("DELETE FROM a WHERE value IN (SELECT * FROM b)", "delete [b] [a] 2 ok"),
        ("UPDATE a SET value = 5", "update [] [a] 1 ok"),
        ("MERGE INTO a USING b ON false WHEN NOT MATCHED THEN INSERT *", "merge [b] [a] 2 ok"),
        ("EXPLAIN DELETE FROM a", "explain [] [a] 2 ok"),
        ("TRUNCATE TABLE b", "truncate [] [b] 0 ok"),
        ("ALTER TABLE b RENAME TO c", "alter_table [] [b,c] 0 ok"),
        ("CALL system.expire_snapshots('a')", "call [] [a] 0 ok"),
        ("DESCRIBE a", "describe [a] [] 1 ok"),
        ("SHOW TABLES", "show [lake.shop] [] 4 ok"),
        ("SET spark.sql.catalog.x.s3.secret-access-key=hunter2", "configure [] [] 0 ok"),
        ("CREATE TABLE datafusion.public.m (id int)", "create_table [] [datafusion.public.m] 0 ok"),
        ("DROP VIEW v", "drop_view [] [v] 0 ok"),
        ("DROP SCHEMA shop CASCADE", "drop_schema [] [lake.shop,a,c] 0 ok"),
    ];
    for (sql, _) in statements {
        _ = user.try_rows(sql).await;
    }
    assert_eq!(logged(&log), statements.map(|(_, line)| line));
    assert!(!std::fs::read_to_string(&log).unwrap().contains("hunter2"));
}

#[tokio::test]
async fn a_query_that_is_dropped_is_logged_as_cancelled() {
    let admin = admin().await;
    let log = path(&admin, "audit.jsonl");
    let user = under(&admin, json!({ "audit-log": log })).await;
    let frame = user.ctx.lake_sql("SELECT * FROM range(1000000000000)").await.unwrap();
    let mut batches = frame.execute_stream().await.unwrap();
    let rows = batches.next().await.unwrap().unwrap().num_rows();
    assert!(logged(&log).is_empty());
    drop(batches);
    lakeway::io::settle_started().await;
    assert_eq!(logged(&log), [format!("query [] [] {rows} cancelled")]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn nothing_more_runs_once_the_log_is_full() {
    let admin = admin().await;
    let user = under(&admin, json!({ "audit-log": "/dev/full" })).await;
    user.run(&["SELECT 1"]).await;
    user.refuses("CREATE TABLE t (id int)", "cannot write the audit log").await;
    assert!(admin.rows("SHOW TABLES").await.is_empty());
}

#[derive(Debug, Default)]
struct OwnRule {
    rows: std::sync::Mutex<Vec<u64>>,
}

#[async_trait]
impl Interceptor for OwnRule {
    async fn before(&self, request: &mut Request) -> Result<()> {
        if let Some(table) = &mut request.definition {
            table.properties.insert("team".into(), "web".into());
        }
        match request.inputs().iter().any(|name| name.table.as_deref() == Some("old")) {
            true => Err(Error::denied("`old` is retired")),
            false => Ok(()),
        }
    }

    async fn after(&self, _: &Request, outcome: &Outcome) {
        self.rows.lock().unwrap().push(outcome.rows);
    }
}

#[tokio::test]
async fn an_applications_rule_amends_refuses_and_hears() {
    let (lake, rule) = (admin().await, Arc::new(OwnRule::default()));
    add_interceptor(&lake.ctx, rule.clone());
    lake.run(&["CREATE TABLE old AS SELECT 'x' AS s", "CREATE TABLE new (id int)"]).await;
    assert_eq!(lake.rows("SHOW TBLPROPERTIES new ('team')").await, ["team|web"]);
    lake.refuses("SELECT * FROM new TIMESTAMP AS OF (SELECT max(s) FROM old)", "retired").await;
    lake.run(&[
        "SET datafusion.execution.target_partitions=4",
        "SELECT DISTINCT value FROM range(50000)",
    ])
    .await;
    assert_eq!(*rule.rows.lock().unwrap(), [1, 0, 1, 0, 0, 50_000]);
}
