//! Stored views, which keep their meaning whatever the session's dialect.

use lakeway_core::TableName;
use lakeway_metastore::{Table, TableType};
use lakeway_tests::{Lake, spark};

use super::in_spark_dialect;

const TABLE: [&str; 2] = [
    "CREATE TABLE t (Id int, s string, at timestamp) USING parquet",
    "INSERT INTO t VALUES (1, '7', TIMESTAMP '2024-01-01 20:00:00'), (2, 'x', NULL), (0, NULL, NULL)",
];

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn sparks_views_mean_what_they_do_in_spark() {
    let lake = Lake::shared().await;
    lake.run(&TABLE).await;
    let iceberg = format!("ice.{}.on_ice", lake.schema);
    spark::run(&[
        // With Iceberg's session catalog in place, every view would be Iceberg's.
        "SET spark.sql.catalog.spark_catalog = builtin",
        &format!("USE {}", lake.schema),
        &format!(r#"CREATE VIEW {iceberg} AS SELECT ID / 2 AS half, "s" AS s, 1 / id AS inverse FROM spark_catalog.{}.t WHERE id > 0"#, lake.schema),
        "CREATE VIEW strict AS SELECT CAST(s AS int) AS n FROM t",
        "CREATE VIEW everything AS SELECT * FROM t",
        "CREATE VIEW named (a, b) AS SELECT count(*) AS n, max(id) + 1 AS m FROM everything",
        "CREATE VIEW odd AS SELECT sentences(s) AS words FROM t",
        "SET spark.sql.ansi.enabled = false",
        "SET spark.sql.session.timeZone = Asia/Shanghai",
        r#"CREATE VIEW loose AS SELECT CAST(S AS int) AS N, 1 / id AS inverse, "s" AS s, date(at) AS day, at, first(s) OVER (ORDER BY s) AS least FROM t"#,
        "SET spark.sql.caseSensitive = true",
        "CREATE VIEW cased AS SELECT s FROM t",
        "ALTER TABLE t ADD COLUMNS (later int)",
    ])
    .await;
    // A temporary view hides no table from a stored one.
    lake.run(&["CREATE TEMPORARY VIEW t AS SELECT 1 AS other"]).await;
    let loose = lake.agree("SELECT * FROM loose").await;
    assert!(loose.contains(&"7|1.0|s|2024-01-02|2024-01-01 20:00:00|NULL".into()), "{loose:?}");
    assert_eq!(lake.agree("SELECT * FROM named, everything WHERE s = 'x'").await, ["3|3|2|x|NULL"]);
    assert_eq!(
        lake.rows("SELECT * FROM on_ice").await,
        lake.spark(&[&format!("SELECT * FROM {iceberg}")]).await
    );
    lake.refuses("SELECT * FROM strict", "'x' cannot be cast to int").await;
    lake.refuses("SELECT * FROM odd", "the function `sentences`").await;
    lake.refuses("SELECT * FROM cased", "spark.sql.caseSensitive=true").await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_hive_view_runs_as_in_spark() {
    let lake = Lake::shared().await;
    lake.run(&TABLE).await;
    lake.run(&[
        "CREATE VIEW shape AS SELECT 0.5 AS half, CAST(1 AS double) AS n, 'a' AS word FROM t",
    ])
    .await;
    let metastore = lakeway_metastore::open(&lake.properties).unwrap();
    let shape = metastore.get_table(&TableName::new(&lake.schema, "shape")).await.unwrap();
    let text = format!(
        "SELECT `t`.`id` / 2 AS `half`, `t`.`s` + 1 AS `n`, `w`.`word` FROM `{}`.`t` LATERAL VIEW explode(split(\"a b\", ' ')) `w` AS `word`",
        lake.schema
    );
    let view = Table {
        name: "of_hive".into(),
        table_type: TableType::View,
        parameters: Default::default(),
        view_original_text: Some(text.clone()),
        view_expanded_text: Some(text),
        ..shape
    };
    metastore.create_table(view).await.unwrap();
    let rows = lake.agree("SELECT * FROM of_hive WHERE half > 0").await;
    assert_eq!(rows, ["0.5|8.0|a", "0.5|8.0|b", "1.0|NULL|a", "1.0|NULL|b"]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn spark_reads_a_view_made_in_its_dialect() {
    let lake = in_spark_dialect(Lake::shared().await).await;
    lake.run(&TABLE).await;
    lake.run(&[
        "SET spark.sql.ansi.enabled = false",
        r#"CREATE VIEW v (a, b, c) AS SELECT ID / 2, int(s), "it\'s" AS c FROM t"#,
        "RESET lakeway.dialect",
    ])
    .await;
    assert_eq!(lake.agree("SELECT * FROM v WHERE a > 0").await, ["0.5|7|it's", "1.0|NULL|it's"]);
}

#[tokio::test]
async fn a_view_follows_its_tables_or_says_why_not() {
    let lake = Lake::embedded().await;
    lake.run(&[
        "CREATE TABLE t (a int, b int) USING iceberg",
        "INSERT INTO t VALUES (7, 2)",
        "CREATE VIEW v AS SELECT *, a / 2 AS half FROM t",
        "CREATE VIEW w AS SELECT * FROM v",
        "ALTER TABLE t ALTER COLUMN a TYPE bigint",
        "ALTER TABLE t ADD COLUMN c int FIRST",
        "SET lakeway.dialect = spark",
    ])
    .await;
    assert_eq!(lake.rows("SELECT *, typeof(A) FROM w").await, ["7|2|3|int"]);
    lake.refuses("ALTER VIEW v AS SELECT * FROM w", "refer to itself").await;
    lake.run(&["ALTER TABLE t DROP COLUMN b"]).await;
    lake.refuses("SELECT * FROM w", "no longer gives the column `b`").await;
}
