//! A table moves from Hive 2.3 on HDFS to Hive 4 on S3.

use lakeway::LakeSql;
use lakeway::datafusion::prelude::SessionContext;
use lakeway_core::{Properties, ResultExt, TableName};
use lakeway_tests::{cells, lines, server, spark, unique};

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_table_moves_between_metastores() {
    let (hdfs, s3) =
        (format!("{}/{}", server("HDFS"), unique("w")), format!("s3a://lake/{}", unique("w")));
    // The scenario names its tables, so those of an earlier run go first.
    let _turn = super::DEFAULT_SCHEMA.lock().await;
    let new = lakeway_metastore::open(&Properties::from([("uri", server("METASTORE_4"))])).unwrap();
    for table in ["visits_lake", "notes"] {
        new.drop_table(&TableName::new("default", table), false).await.if_found().unwrap();
    }
    spark::run(&[
        "DROP TABLE IF EXISTS default.visits_lake",
        &format!(
            "CREATE TABLE ice.default.visits_lake (id bigint, page string) LOCATION '{hdfs}/visits_lake'"
        ),
        "INSERT INTO ice.default.visits_lake VALUES (1, 'home'), (2, NULL)",
    ])
    .await;

    let ctx = SessionContext::new();
    let rows = async |sql: &str| {
        let frame = ctx.lake_sql(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
        lines(cells(&frame.collect().await.unwrap()))
    };
    for (key, name) in
        [("endpoint", "ENDPOINT"), ("access.key", "ACCESS_KEY"), ("secret.key", "SECRET_KEY")]
    {
        rows(&format!("SET spark.hadoop.fs.s3a.{key}={}", server(&format!("S3_{name}")))).await;
    }
    let script = include_str!("../../scenarios/2-between-metastores.sql")
        .replace("{old_metastore}", &server("METASTORE"))
        .replace("{new_metastore}", &server("METASTORE_4"))
        .replace("{hdfs_warehouse}", &hdfs)
        .replace("{s3a_warehouse}", &s3);
    for statement in lakeway::sql::split_script(&script) {
        rows(statement.text).await;
    }

    assert_eq!(rows("SELECT * FROM visits_lake").await, ["1|home", "2|NULL"]);
    let moved = new.get_table(&TableName::new("default", "visits_lake")).await.unwrap();
    assert!(moved.parameters["metadata_location"].starts_with(&format!("{s3}/visits_lake/")));
    assert_eq!(moved.parameters["team"], "web");
    assert_eq!(moved.storage.columns[0].comment.as_deref(), Some("visit number"));
    let notes = new.get_table(&TableName::new("default", "notes")).await.unwrap();
    assert_eq!(notes.parameters["table_type"], "ICEBERG");
    let files = format!("SELECT * FROM parquet.`{s3}/visits_lake/data`");
    assert_eq!(spark::run(&[&files]).await, ["1|home", "2|NULL"]);
}
