//! Altering, analyzing and replacing tables.

use lakeway::{ErrorKind, SchemaChange};
use lakeway_tests::Lake;

use super::{catalog, files, folder, name, spec};

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn spark_follows_new_columns_properties_and_names() {
    let lake = Lake::shared().await;
    for (table, format) in [("serde", "STORED AS parquet"), ("own", "USING parquet")] {
        lake.run(&[
            &format!("CREATE TABLE t {format} PARTITIONED BY (k) AS SELECT 1 AS id, 'a' AS k"),
            "ALTER TABLE t ADD COLUMNS (`Note` string COMMENT 'why')",
            "ALTER TABLE t ALTER COLUMN id COMMENT 'which'",
            "INSERT INTO t VALUES (2, 'new', 'a')",
            "ALTER TABLE t SET TBLPROPERTIES ('team' = 'web', 'tier' = '1')",
            "ALTER TABLE t UNSET TBLPROPERTIES ('tier')",
            &format!("ALTER TABLE t RENAME TO {table}"),
        ])
        .await;
        assert_eq!(lake.agree(&format!("SELECT * FROM {table}")).await, ["1|NULL|a", "2|new|a"]);
        let described = lake.spark(&[&format!("DESCRIBE EXTENDED {table}")]).await.join("\n");
        for words in ["Note|string|why", "id|bigint|which", "team=web"] {
            assert!(described.contains(words) && !described.contains("tier"), "{described}");
        }
        assert!(!folder(&lake, "t").exists());
    }
}

#[tokio::test]
async fn a_refused_change_leaves_the_table_as_it_was() {
    let lake = Lake::embedded().await;
    lake.run(&[
        "CREATE TABLE t USING parquet AS SELECT 1 AS id",
        "CREATE TABLE taken (id int) USING parquet",
    ])
    .await;
    let before = spec(&lake, "t").await;
    for (sql, words) in [
        ("ALTER TABLE t ADD COLUMNS (a int, ID int)", "already has a column"),
        ("ALTER TABLE t ADD COLUMNS (a int NOT NULL)", "NOT NULL"),
        ("ALTER TABLE t RENAME COLUMN id TO key", "Iceberg"),
        ("ALTER TABLE t SET TBLPROPERTIES ('a' = '1', 'transactional' = 'true')", "reserved"),
        ("ALTER TABLE t SET TBLPROPERTIES ('EXTERNAL' = 'yes')", "`TRUE` or `FALSE`"),
        ("ALTER TABLE t ADD PARTITION (id = 1)", "not partitioned"),
        ("ALTER TABLE t RENAME TO taken", "already exists"),
    ] {
        lake.refuses(sql, words).await;
    }
    assert_eq!(spec(&lake, "t").await, before);
    assert_eq!(lake.rows("SELECT * FROM t").await, ["1"]);
}

async fn replacing_changes_everything_or_nothing(lake: &Lake) {
    lake.run(&["CREATE OR REPLACE TABLE t USING parquet AS SELECT 'x' AS id"]).await;
    let failing = "CREATE OR REPLACE TABLE t USING parquet AS SELECT CAST(id AS int) AS n FROM t";
    lake.refuses(failing, "x").await;
    lake.run(&["CREATE OR REPLACE TABLE t USING parquet PARTITIONED BY (k) AS SELECT 1 AS id, id AS k FROM t"])
        .await;
    assert_eq!(lake.rows("SELECT * FROM t").await, ["1|x"]);
    assert_eq!(catalog(lake).list_tables(&lake.schema).await.unwrap(), ["t"]);
    assert_eq!(files(lake, "t").await.len(), 1);
    assert_eq!(folder(lake, "").read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn replacing_on_the_embedded_metastore() {
    replacing_changes_everything_or_nothing(&Lake::embedded().await).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn replacing_on_a_real_metastore() {
    let lake = Lake::shared().await;
    replacing_changes_everything_or_nothing(&lake).await;
    lake.agree("SELECT * FROM t").await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn spark_sees_statistics_until_the_next_write() {
    let lake = Lake::shared().await;
    lake.run(&[
        "CREATE TABLE t (id int) STORED AS parquet PARTITIONED BY (k int)",
        "INSERT INTO t VALUES (1, 1), (2, 1), (3, 2)",
        "ANALYZE TABLE t COMPUTE STATISTICS",
        "ANALYZE TABLE t PARTITION (k = 1) COMPUTE STATISTICS",
    ])
    .await;
    let shown = async |what: &str| {
        let lines = lake.spark(&[&format!("DESCRIBE EXTENDED t {what}")]).await;
        lines.into_iter().filter(|line| line.contains("Statistics|")).collect::<String>()
    };
    let files = catalog(&lake).load_table(&name(&lake, "t")).await.unwrap().data_files().await;
    let bytes: u64 = files.unwrap().iter().map(|file| file.size).sum();
    assert_eq!(shown("").await, format!("Statistics|{bytes} bytes, 3 rows|"));
    assert!(shown("PARTITION (k = 1)").await.contains("2 rows"));

    lake.run(&["INSERT INTO t VALUES (4, 1)"]).await;
    assert!(!shown("PARTITION (k = 1)").await.contains("rows"));
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_schemas_properties_and_comment_change() {
    for lake in [Lake::embedded().await, Lake::shared().await] {
        let (hive, schema) = (catalog(&lake), &lake.schema);
        let set = [("team".into(), "web".into()), ("comment".into(), "why".into())];
        hive.alter_schema(schema, SchemaChange::SetProperties(set.into())).await.unwrap();
        assert_eq!(hive.describe_schema(schema).await.unwrap().comment.as_deref(), Some("why"));
        let remove = SchemaChange::RemoveProperties(vec!["comment".into()]);
        hive.alter_schema(schema, remove.clone()).await.unwrap();
        let described = hive.describe_schema(schema).await.unwrap();
        assert_eq!(described.comment, None);
        assert_eq!(described.properties, [("team".into(), "web".into())].into());
        assert_eq!(
            hive.alter_schema("absent", remove).await.unwrap_err().kind(),
            ErrorKind::NotFound
        );
    }
}
