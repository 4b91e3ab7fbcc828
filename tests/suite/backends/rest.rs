//! A REST catalog as hosted ones are.

use lakeway::LakeSql;
use lakeway::iceberg::IcebergCatalog;
use lakeway_core::ErrorKind::{CommitUnknown, Denied, Invalid};
use lakeway_core::{Catalog, Properties};
use lakeway_tests::{Lake, cells, unique};

use super::gateway::{Gateway, KEY_LIFE};
use super::{beside, in_new_schema};

/// Its own S3 keys open nothing.
async fn hosted(gateway: &Gateway) -> Lake {
    in_new_schema(Properties::from([
        ("catalog-backend", "rest"),
        ("catalog-backend-name", "hosted"),
        ("uri", &gateway.uri),
        ("warehouse", "sales"),
        ("credential", "me:hunter2"),
        ("s3-access-key-id", "wrong"),
        ("s3-secret-access-key", "wrong"),
    ]))
    .await
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn tokens_are_renewed_and_pages_followed() {
    let gateway = Gateway::start().await;
    let lake = hosted(&gateway).await;
    for table in ["a", "b", "c", "d", "e"] {
        lake.run(&[&format!("CREATE TABLE {table} (id INT)")]).await;
    }
    assert_eq!((gateway.count("oauth"), gateway.count("config")), (1, 1));
    let catalog = IcebergCatalog::open(&lake.properties).unwrap();
    gateway.state.lock().unwrap().calls.clear();
    assert_eq!(catalog.list_tables(&lake.schema).await.unwrap(), ["a", "b", "c", "d", "e"]);
    assert_eq!(gateway.count("/tables?"), 3);
    gateway.state.lock().unwrap().tokens.clear();
    assert_eq!(lake.rows("SELECT count(*) FROM a").await, ["0"]);

    let elsewhere = gateway.uri.replace("catalog", "elsewhere");
    for (changes, kind) in [
        (&[("credential", "me:hunter3")][..], Denied),
        (&[("credential", ""), ("token", "hunter3")], Denied),
        (&[("warehouse", "other")], Invalid),
        (&[("credential", ""), ("uri", &elsewhere)], Invalid),
    ] {
        let error = beside(&lake, changes).refuses("DROP TABLE IF EXISTS a", "127.0.0.1").await;
        assert_eq!(error.kind(), kind, "{error}");
        assert!(!format!("{error:?} {catalog:?}").contains("hunter"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn vended_keys_are_renewed_while_a_statement_waits() {
    let gateway = Gateway::start().await;
    let own_keys = hosted(&gateway).await;
    let lake = beside(&own_keys, &[("data-access", "vended-credentials")]);
    let location = format!("s3a://lake/{}", unique("vended"));
    lake.run(&[
        &format!("CREATE TABLE t LOCATION '{location}' AS SELECT 1 AS id"),
        "INSERT INTO t VALUES (2)",
    ])
    .await;
    assert_eq!(own_keys.refuses("SELECT * FROM t", "denied").await.kind(), Denied);

    let planned = lake.ctx.lake_sql("SELECT sum(id) FROM t").await.unwrap();
    let renewals = gateway.count("/credentials");
    tokio::time::sleep(KEY_LIFE).await;
    assert_eq!(cells(&planned.collect().await.unwrap()), [["3"]]);
    assert!(gateway.count("/credentials") > renewals);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn no_status_repeats_or_loses_a_commit() {
    let gateway = Gateway::start().await;
    let lake = hosted(&gateway).await;
    lake.run(&["CREATE TABLE t (id INT)"]).await;
    let fail = |fault| gateway.state.lock().unwrap().faults.push(fault);
    for fault in [(429, false), (409, false), (409, true), (500, true), (504, true), (200, true)] {
        fail(fault);
        lake.run(&["INSERT INTO t VALUES (1)"]).await;
    }
    fail((502, true));
    lake.run(&["ALTER TABLE t ADD COLUMN s STRING"]).await;
    for (status, kind) in [(403, Denied), (200, CommitUnknown)] {
        fail((status, false));
        assert_eq!(lake.refuses("INSERT INTO t VALUES (1, 'x')", "").await.kind(), kind);
    }
    assert_eq!(lake.rows("SELECT sum(id), count(s) FROM t").await, ["6|0"]);
}
