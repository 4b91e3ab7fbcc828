//! Executors get credentials with no settings of their own, and the session's rules hold.

use lakeway::ErrorKind;
use lakeway::Properties;
use lakeway::jdbc::JdbcCatalog;
use lakeway::policy::Policy;
use lakeway_tests::{Lake, server};
use serde_json::json;

use super::{Nodes, on_cluster, plan};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs servers: use tests/run"]
async fn s3_and_databases_are_reached_and_no_secret_is_shown() {
    let (nodes, lake) = (Nodes::logging("trace").await, Lake::on_s3().await);
    nodes.join(&lake).await;
    let database = Properties::from([
        ("jdbc-url", server("POSTGRES")),
        ("jdbc-user", server("POSTGRES_USER")),
        ("jdbc-password", server("POSTGRES_PASSWORD")),
    ]);
    lake.ctx.register_catalog("db", JdbcCatalog::open(&database).unwrap().into_provider("db"));
    lake.run(&[
        "CREATE TABLE a STORED AS PARQUET AS SELECT 'sql' AS name",
        "CREATE TABLE b USING iceberg AS SELECT * FROM a",
    ])
    .await;
    let sql = "SELECT name FROM b JOIN db.pg_catalog.pg_language ON name = lanname";
    assert_eq!(on_cluster(&lake, sql).await, ["sql"]);
    assert_eq!(lake.spark(&["SELECT * FROM b"]).await, ["sql"]);

    let shown = nodes.logs() + &plan(&lake, &format!("ANALYZE VERBOSE {sql}")).await;
    assert!(shown.contains("TaskExec: read"), "the logs show no plan");
    for secret in [server("S3_SECRET_KEY"), server("POSTGRES_PASSWORD")] {
        let line = shown.lines().find(|line| line.contains(&secret));
        assert_eq!(line, None);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn grants_and_audit_apply() {
    let (nodes, local) = (Nodes::start().await, Lake::embedded().await);
    local.run(&["CREATE TABLE open AS SELECT 1 AS a", "CREATE TABLE shut AS SELECT 2 AS a"]).await;
    let remote = nodes.beside(&local).await;
    let log = local.folder.path().join("audit.jsonl");
    let on = format!("spark_catalog.{}.open", local.schema);
    let grants = [json!({ "user": "analyst", "on": on, "allow": ["select"] })];
    let policy: Policy =
        serde_json::from_value(json!({ "grants": grants, "audit-log": log })).unwrap();
    policy.install(&remote.ctx, "analyst").unwrap();

    assert_eq!(on_cluster(&remote, "SELECT a FROM open").await, ["1"]);
    for sql in ["SELECT * FROM open, shut", "INSERT INTO open SELECT * FROM open"] {
        assert_eq!(remote.try_rows(sql).await.unwrap_err().kind(), ErrorKind::Denied);
    }
    assert_eq!(std::fs::read_to_string(log).unwrap().lines().count(), 4);
}
