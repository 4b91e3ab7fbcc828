//! Tables that are only folders.

use std::fs;

use lakeway_core::ErrorKind::Unsupported;
use lakeway_tests::proxy::{Fault, Proxy};
use lakeway_tests::server;

use super::{Backend, beside};

#[tokio::test]
async fn the_hint_is_only_a_hint() {
    let lake = Backend::Folder.lake().await;
    let metadata = lake.folder.path().join(format!("warehouse/{}/t/metadata", lake.schema));
    lake.run(&[
        "CREATE TABLE t (id INT) TBLPROPERTIES ('write.metadata.delete-after-commit.enabled'='true', \
         'write.metadata.previous-versions-max'='2')",
    ])
    .await;
    for (count, hint) in (1..).zip(["1", "", "99", "x\n", "1", "4"]) {
        lake.run(&["INSERT INTO t VALUES (1)"]).await;
        fs::write(metadata.join("version-hint.text"), hint).unwrap();
        assert_eq!(lake.rows("SELECT count(id) FROM t").await, [count.to_string()]);
    }
    assert!(!metadata.join("v1.metadata.json").exists());
}

#[tokio::test]
async fn a_table_takes_no_folder_that_holds_other_things() {
    let lake = Backend::Folder.lake().await;
    let schema = &lake.schema;
    lake.run(&[
        &format!("CREATE SCHEMA `{schema}.inner`"),
        &format!("CREATE TABLE `{schema}.inner`.data (id INT)"),
        "CREATE TABLE shared (id INT) TBLPROPERTIES ('gc.enabled'='false')",
    ])
    .await;
    lake.refuses("CREATE TABLE `inner` (id INT)", "holds other things").await;
    lake.refuses(&format!("CREATE SCHEMA `{schema}.shared.x`"), "a table's folder").await;
    lake.refuses("CREATE TABLE t (id INT) LOCATION '/elsewhere'", "its LOCATION is").await;
    lake.refuses("DROP TABLE shared", "gc.enabled").await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_store_that_ignores_conditions_is_only_read() {
    const STORED: &str =
        "HTTP/1.1 200 OK\r\nETag: \"1\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    let lake = Backend::S3.lake().await;
    lake.run(&["CREATE TABLE t AS SELECT 1 AS id"]).await;
    let proxy = Proxy::to(&server("S3_ENDPOINT")).await;
    let careless = beside(&lake, &[("s3-endpoint", &proxy.url)]);
    proxy.only(|start| String::from_utf8_lossy(start).contains("if-none-match"));
    proxy.inject(Fault::Refuse(STORED), 1);
    let error =
        careless.refuses("INSERT INTO t VALUES (2)", "cannot create a file atomically").await;
    assert_eq!(error.kind(), Unsupported);
    assert_eq!(careless.rows("SELECT * FROM t").await, ["1"]);
}
