//! The layouts of the JDBC catalog's SQL tables.

use lakeway::iceberg::IcebergCatalog;
use lakeway_core::{Catalog, ErrorKind};
use lakeway_tests::unique;
use tempfile::TempDir;

use super::{Backend, beside, in_spark, session};

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn javas_first_layout_gains_views_only_when_asked() {
    let folder = TempDir::new().unwrap();
    let lake = session(Backend::Sqlite.properties(&folder).await, "");
    // Java needs no row for a namespace that has a table.
    in_spark(&lake, &["CREATE TABLE a.b.t USING iceberg AS SELECT 1 AS id"]).await;
    let catalog = IcebergCatalog::open(&lake.properties).unwrap();
    assert_eq!(catalog.list_schemas().await.unwrap(), ["a", "a.b"]);
    lake.run(&["INSERT INTO `a.b`.t VALUES (2)", "CREATE TABLE a.u AS SELECT 3 AS id"]).await;
    let both = "SELECT * FROM a.b.t UNION ALL SELECT * FROM a.u";
    assert_eq!(in_spark(&lake, &[both]).await, ["1", "2", "3"]);

    let view = "CREATE VIEW a.v AS SELECT * FROM a.u";
    lake.refuses(view, "jdbc-schema-version=V1").await;
    beside(&lake, &[("jdbc-schema-version", "V1")]).run(&[view]).await;
    assert_eq!(catalog.list_views("a").await.unwrap(), ["v"]);
    assert_eq!(in_spark(&lake, &["SELECT * FROM a.v"]).await, ["3"]);
}

#[tokio::test]
async fn catalogs_in_one_database_stay_apart() {
    let lake = Backend::Sqlite.lake().await;
    let other = lake.properties.clone().with("catalog-backend-name", unique("c"));
    assert_eq!(IcebergCatalog::open(&other).unwrap().list_schemas().await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn missing_sql_tables_are_not_a_missing_schema() {
    let folder = TempDir::new().unwrap();
    let properties = Backend::Sqlite.properties(&folder).await.with("jdbc-initialize", "false");
    let error = IcebergCatalog::open(&properties).unwrap().describe_schema("a").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
}
