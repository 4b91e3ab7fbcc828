//! Partitions: their values, locations, formats and columns, and very many of them.

use lakeway::TableName;
use lakeway_metastore::{Partition, StorageDescriptor};
use lakeway_tests::Lake;

use super::{Comparisons, folder, put};

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn values_of_every_type_are_read_and_pruned() {
    let (lake, mut comparisons) = (Lake::shared().await, Comparisons::default());
    let keys = "PARTITIONED BY (s, n, d, t, m, b, f)";
    let rows = "SELECT * FROM VALUES
        (1, 'a/b=c %41 ''北京''', -1, DATE '2024-02-29', TIMESTAMP '2024-01-02 03:04:05.6', 1.50, true, 1.5D),
        (2, '..', 10, DATE '1900-01-01', TIMESTAMP '2024-01-02 00:00:00', -0.25, false, -2D),
        (3, '', NULL, NULL, NULL, NULL, NULL, NULL) AS v(id, s, n, d, t, m, b, f)";
    let setup = [("own", "USING orc"), ("serde", "STORED AS textfile")]
        .map(|(table, format)| format!("CREATE TABLE {table} {format} {keys} AS {rows}"));
    comparisons.check(&lake, "all", &[&setup[0], &setup[1]], "SELECT * FROM own").await;
    // Spark takes the NULL partition of a text table for a value; Hive does not.
    assert_eq!(lake.rows("SELECT * FROM serde").await, lake.rows("SELECT * FROM own").await);
    for filter in [
        "s LIKE '%北京%' AND m = 1.5",
        "n != 10 OR NOT b",
        "n IS NULL OR (d < DATE '2000-01-01' AND id = 2)",
        "t > TIMESTAMP '2024-01-02 00:00:00' AND f IN (1.5, 7)",
    ] {
        comparisons.check(&lake, filter, &[], &format!("SELECT id FROM own WHERE {filter}")).await;
    }
    comparisons.finish();
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn each_has_its_own_location_format_and_columns() {
    let lake = Lake::shared().await;
    let elsewhere = lake.folder.path().join("else%20where");
    lake.spark(&[
        "CREATE TABLE t (id int) PARTITIONED BY (k int) ROW FORMAT DELIMITED FIELDS TERMINATED BY ','",
        &format!("ALTER TABLE t ADD PARTITION (k = 1) PARTITION (k = 2) LOCATION '{}'", elsewhere.display()),
        "INSERT INTO t PARTITION (k = 2) VALUES (2)",
        "ALTER TABLE t ADD COLUMNS (note string)",
        "ALTER TABLE t SET SERDEPROPERTIES ('field.delim' = ';')",
        "INSERT INTO t PARTITION (k = 3) VALUES (3, 'a,b')",
    ])
    .await;
    put(&lake, "t", "k=1/file", "1,early\n");
    put(&lake, "t", "k=9/file", "9;not registered\n");

    let metastore = lakeway_metastore::open(&lake.properties).unwrap();
    let name = TableName::new(&lake.schema, "t");
    for (k, format) in [("04", "orc"), ("5", "parquet"), ("6", "avro")] {
        lake.spark(&[&format!(
            "CREATE TABLE {format} STORED AS {format} AS SELECT {k} id, '{format}' note"
        )])
        .await;
        let storage =
            metastore.get_table(&TableName::new(&lake.schema, format)).await.unwrap().storage;
        let partition = Partition { values: vec![k.into()], storage, ..Partition::default() };
        metastore.add_partitions(&name, vec![partition]).await.unwrap();
    }
    let expected = ["1|early|1", "2|NULL|2", "3|a,b|3", "4|orc|4", "5|parquet|5", "6|avro|6"];
    assert_eq!(lake.agree("SELECT * FROM t").await, expected);
    assert_eq!(lake.rows("SELECT id FROM t WHERE k = 4 OR note = 'avro'").await, ["4", "6"]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn sparks_old_tables_have_only_folders() {
    let lake = Lake::shared().await;
    lake.spark(&["CREATE TABLE t USING json PARTITIONED BY (Key) AS SELECT 1 AS Id, 'a b' AS Key"])
        .await;
    let metastore = lakeway_metastore::open(&lake.properties).unwrap();
    let mut table = metastore.get_table(&TableName::new(&lake.schema, "t")).await.unwrap();
    table.parameters.remove("spark.sql.partitionProvider");
    metastore.alter_table(table, None).await.unwrap();
    put(&lake, "t", "Key=c%2Fd/file", r#"{"Id": 2}"#);
    assert_eq!(lake.agree("SELECT * FROM t").await, ["1|a b", "2|c/d"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_thousand() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE t (id int) STORED AS textfile PARTITIONED BY (day int, shop string)"])
        .await;
    let metastore = lakeway_metastore::open(&lake.properties).unwrap();
    let name = TableName::new(&lake.schema, "t");
    let usual = metastore.get_table(&name).await.unwrap().storage;
    let partition = |number: usize| {
        let values = vec![(number / 100).to_string(), format!("s{}", number % 100)];
        let location = folder(&lake, "t").join(format!("day={}/shop={}", values[0], values[1]));
        // A query that fetched one of the later ones would fail.
        let input_format = usual.input_format.clone().filter(|_| number < 5000);
        let location = location.to_str().map(str::to_owned);
        let storage = StorageDescriptor { location, input_format, ..usual.clone() };
        Partition { values, storage, ..Partition::default() }
    };
    metastore.add_partitions(&name, (0..100_000).map(partition).collect()).await.unwrap();
    put(&lake, "t", "day=7/shop=s42/file", "1\n");
    put(&lake, "t", "day=49/shop=s99/file", "2\n");

    assert_eq!(lake.rows("SELECT * FROM t WHERE day < 50").await, ["1|7|s42", "2|49|s99"]);
    let plan =
        lake.rows("EXPLAIN ANALYZE SELECT id FROM t WHERE day IN (7, 8) AND shop LIKE '%42'").await;
    assert!(plan.concat().contains("partitions_read=2,"), "{plan:?}");
    lake.refuses("SELECT * FROM t WHERE day = 999 AND shop = 's0'", "partition `day=999/shop=s0`")
        .await;
}
