//! Views as objects in the metastore.

use lakeway_metastore::{FieldSchema, Table, TableType};
use lakeway_tests::{Lake, spark};

use super::{catalog, name, spec};

const TABLE: &str = "CREATE TABLE t STORED AS parquet AS SELECT 7 AS id, 'a' AS s";

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn spark_reads_our_views() {
    let lake = Lake::shared().await;
    lake.run(&[
        TABLE,
        "CREATE VIEW plain COMMENT 'why' AS SELECT * FROM t",
        "CREATE VIEW named (total, next) AS SELECT count(*), max(id) + 1 FROM t",
        "CREATE VIEW bare AS SELECT count(*), upper(max(s)) FROM t",
    ])
    .await;
    for (view, row) in [("plain", "7|a"), ("named", "1|8"), ("bare", "1|A")] {
        let query = format!("SELECT * FROM {}.{view}", lake.schema);
        assert_eq!(lake.rows(&query).await, [row]);
        assert_eq!(spark::run(&[&query]).await, [row]);
    }
    assert_eq!(spec(&lake, "plain").await.comment.as_deref(), Some("why"));

    lake.run(&[
        "CREATE OR REPLACE VIEW plain AS SELECT s, make_array(id) AS ids FROM t",
        "CREATE OR REPLACE VIEW plain AS SELECT id, s FROM t WHERE id > 0",
        "ALTER VIEW plain RENAME TO moved",
        "DROP VIEW bare",
    ])
    .await;
    assert_eq!(lake.agree("SELECT * FROM moved").await, ["7|a"]);
    assert_eq!(catalog(&lake).list_views(&lake.schema).await.unwrap(), ["moved", "named"]);
    lake.refuses("CREATE OR REPLACE VIEW t AS SELECT 1 AS id", "table").await;
    assert_eq!(lake.rows("SELECT * FROM t").await, ["7|a"]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn sparks_views_keep_their_meaning() {
    let lake = Lake::shared().await;
    lake.run(&[TABLE]).await;
    let (query, into) = ("SELECT id / 2 AS Half, S FROM t", format!("USE {}", lake.schema));
    // With Iceberg's session catalog in place, Spark makes Iceberg views.
    lake.spark(&[&format!("CREATE VIEW iceberg (First, second) AS {query}")]).await;
    let classic = format!("CREATE VIEW classic (First, second) AS {query}");
    spark::run(&["SET spark.sql.catalog.spark_catalog=builtin", &into, &classic]).await;

    for view in ["iceberg", "classic"] {
        let described = spec(&lake, view).await;
        let names: Vec<_> = described.columns.iter().map(|column| &column.name).collect();
        assert_eq!(names, ["First", "second"], "{view}");
        let stored = described.view.unwrap();
        assert_eq!((stored.sql.as_str(), stored.dialect.as_str()), (query, "spark"));
        assert_eq!(
            (stored.default_catalog, stored.default_schema),
            (None, Some(lake.schema.clone()))
        );
        assert_eq!(stored.query_columns, ["Half", "S"]);
        assert_eq!(lake.rows(&format!("SELECT * FROM {view}")).await, ["3.5|a"], "{view}");
    }
}

#[tokio::test]
async fn hives_view_runs_its_expanded_text_and_trinos_is_refused() {
    let lake = Lake::embedded().await;
    lake.run(&[TABLE]).await;
    let metastore = lakeway_metastore::open(&lake.properties).unwrap();
    let expanded = format!("SELECT `t`.`id` / 2 FROM `{}`.`t`", lake.schema);
    for (view, original, expanded) in [
        ("hive", "SELECT id / 2 FROM t", expanded.as_str()),
        ("trino", "/* Presto View: e30= */", "/* Presto View */"),
    ] {
        let mut record = Table {
            table_type: TableType::View,
            view_original_text: Some(original.into()),
            view_expanded_text: Some(expanded.into()),
            ..Table::new(&name(&lake, view))
        };
        record.storage.columns = vec![FieldSchema::new("_c0", "double")];
        metastore.create_table(record).await.unwrap();
    }
    assert_eq!(spec(&lake, "hive").await.view.unwrap().dialect, "hive");
    assert_eq!(lake.rows("SELECT * FROM hive").await, ["3.5"]);
    lake.refuses("SELECT * FROM trino", "Trino").await;
    lake.run(&["DROP VIEW trino"]).await;
}
