//! Appends, overwrites and `TRUNCATE`.

use futures::future::join_all;
use lakeway::ErrorKind;
use lakeway::datafusion::dataframe::DataFrameWriteOptions;
use lakeway::datafusion::logical_expr::dml::InsertOp;
use lakeway_tests::Lake;

use super::{assert_tidy, files};

/// Runs each step on `ours` here and on `theirs` in Spark, and compares rows and partitions.
async fn mirror(lake: &Lake, format: &str, mode: &str, steps: &[&str]) {
    let suffix = lakeway_tests::unique("");
    let (ours, theirs) = (format!("ours{suffix}"), format!("theirs{suffix}"));
    let create =
        format!("CREATE TABLE $t (id int, `Day` string, n int) {format} PARTITIONED BY (`Day`, n)");
    let mode = format!("SET spark.sql.sources.partitionOverwriteMode={mode}");
    lake.run(&[&mode]).await;
    for step in [create.as_str()].iter().chain(steps) {
        lake.run(&[&step.replace("$t", &ours)]).await;
        let settings = "SET hive.exec.dynamic.partition.mode=nonstrict";
        let read = format!("SELECT * FROM {theirs}");
        let expected = lake.spark(&[settings, &mode, &step.replace("$t", &theirs), &read]).await;
        assert_eq!(lake.rows(&format!("SELECT * FROM {ours}")).await, expected, "{format}: {step}");
        let partitions = lake.spark(&[&format!("SHOW PARTITIONS {theirs}")]).await;
        assert_eq!(lake.rows(&format!("SHOW PARTITIONS {ours}")).await, partitions, "{step}");
    }
    assert!(!lake.agree(&format!("SELECT * FROM {ours}")).await.is_empty());
    assert_tidy(&files(lake, &ours).await);
}

const STEPS: [&str; 7] = [
    "INSERT INTO $t VALUES (1, 'a', 1), (2, 'a', 2), (3, 'b', 1), (4, NULL, NULL), (5, 'x/y=%', 1)",
    "INSERT OVERWRITE $t PARTITION (Day = 'a', n) VALUES (6, 1), (7, 3)",
    "INSERT OVERWRITE $t PARTITION (Day = 'b', n = 1) SELECT 8 WHERE false",
    "INSERT OVERWRITE $t PARTITION (Day = 'c', n = 01) VALUES (9)",
    "TRUNCATE TABLE $t PARTITION (n = 3)",
    "INSERT OVERWRITE $t VALUES (10, NULL, NULL), (11, 'd', 1)",
    "INSERT INTO $t PARTITION (Day = 'd', n = 1) VALUES (12)",
];

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_serde_table_loses_only_the_partitions_that_are_written() {
    mirror(&Lake::shared().await, "STORED AS parquet", "static", &STEPS).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn sparks_own_table_follows_the_overwrite_mode() {
    let lake = Lake::shared().await;
    mirror(&lake, "USING parquet", "static", &STEPS).await;
    mirror(&lake, "USING parquet", "dynamic", &[STEPS[0], STEPS[1], STEPS[5]]).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn spark_reads_each_step_on_local_files_and_on_s3() {
    for lake in [Lake::shared().await, Lake::on_s3().await] {
        lake.run(&[
            "CREATE TABLE t STORED AS parquet PARTITIONED BY (k) AS SELECT 'a b/北' AS k, 1 AS id",
            "INSERT INTO t VALUES (2, 'a b/北'), (3, 'c')",
            "CREATE TABLE flat USING parquet AS SELECT id FROM t",
        ])
        .await;
        lake.spark(&["INSERT INTO t PARTITION (k = 'c') VALUES (4)"]).await;
        assert_eq!(lake.agree("SELECT * FROM t").await, ["1|a b/北", "2|a b/北", "3|c", "4|c"]);

        lake.run(&[
            "INSERT OVERWRITE t SELECT id * 10, k FROM t WHERE id > 2",
            "INSERT OVERWRITE flat SELECT id + 1 FROM flat",
        ])
        .await;
        assert_eq!(lake.agree("SELECT id FROM t").await, ["1", "2", "30", "40"]);
        assert_eq!(lake.agree("SELECT id FROM flat").await, ["2", "3", "4"]);

        lake.run(&["TRUNCATE TABLE t", "INSERT OVERWRITE flat SELECT 1 WHERE false"]).await;
        assert_eq!(lake.agree("SELECT id FROM t UNION ALL SELECT id FROM flat").await, [""; 0]);
        assert_eq!(lake.agree("SHOW PARTITIONS t").await.len(), 2);
        lake.run(&["DROP TABLE t", "DROP TABLE flat"]).await;
        assert_eq!([files(&lake, "t").await, files(&lake, "flat").await].concat(), [""; 0]);
        // Spark refuses a folder that has anything left in it.
        lake.spark(&["CREATE TABLE t (id int) USING parquet"]).await;
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn concurrent_appends_all_land() {
    for lake in [Lake::shared().await, Lake::on_s3().await] {
        lake.run(&["CREATE TABLE t (id int) STORED AS parquet PARTITIONED BY (k int)"]).await;
        let inserts = (0..6).map(|n| format!("INSERT INTO t VALUES ({n}, 1), ({n}, 2)"));
        join_all(inserts.collect::<Vec<_>>().iter().map(|sql| lake.rows(sql))).await;
        let sums = lake.agree("SELECT k, count(*), sum(id) FROM t GROUP BY k").await;
        assert_eq!(sums, ["1|6|15", "2|6|15"]);
    }
}

#[tokio::test]
async fn of_concurrent_overwrites_one_wins_whole() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE t (id int) STORED AS parquet PARTITIONED BY (k int)"]).await;
    let inserts = (0..6).map(|n| format!("INSERT OVERWRITE t VALUES ({n}, 1), ({n}, 2), ({n}, 3)"));
    join_all(inserts.collect::<Vec<_>>().iter().map(|sql| lake.rows(sql))).await;
    assert_eq!(lake.rows("SELECT count(*), count(DISTINCT id) FROM t").await, ["3|1"]);
    assert_eq!(files(&lake, "t").await.len(), 3);
}

#[tokio::test]
async fn a_dataframe_overwrites_too() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE t STORED AS parquet AS SELECT 1 AS id"]).await;
    let options = DataFrameWriteOptions::new().with_insert_operation(InsertOp::Overwrite);
    let rows = lake.ctx.sql("SELECT id + 1 AS id FROM t").await.unwrap();
    rows.write_table("t", options).await.unwrap();
    assert_eq!(lake.rows("SELECT * FROM t").await, ["2"]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_partition_keeps_its_location_even_in_another_store() {
    let lake = Lake::shared().await;
    let elsewhere = format!("s3a://other/{}", lake.schema);
    lake.run(&[
        "CREATE TABLE t (id int) STORED AS parquet PARTITIONED BY (k int)",
        &format!("ALTER TABLE t ADD PARTITION (k = 1) LOCATION '{elsewhere}'"),
        "INSERT INTO t VALUES (1, 1)",
        "INSERT OVERWRITE t VALUES (2, 1)",
    ])
    .await;
    assert_eq!(lake.agree("SELECT * FROM t").await, ["2|1"]);
    assert_eq!(files(&lake, "t").await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn what_would_break_a_table_is_refused() {
    let lake = Lake::shared().await;
    lake.spark(&[
        "CREATE TABLE hive (id int) STORED AS parquet CLUSTERED BY (id) INTO 4 BUCKETS",
        "CREATE TABLE own (id int) USING parquet CLUSTERED BY (id) INTO 4 BUCKETS",
        "INSERT INTO own VALUES (1)",
        "CREATE TABLE mixed (id int) STORED AS parquet PARTITIONED BY (k int)",
        "ALTER TABLE mixed ADD PARTITION (k = 1)",
        "ALTER TABLE mixed PARTITION (k = 1) SET SERDE 'org.apache.hadoop.hive.ql.io.orc.OrcSerde'",
    ])
    .await;
    for sql in ["INSERT INTO hive VALUES (2)", "INSERT OVERWRITE own VALUES (2)"] {
        assert_eq!(lake.refuses(sql, "bucketed").await.kind(), ErrorKind::Unsupported);
    }
    lake.refuses("CREATE TABLE copy LIKE own", "bucket(4, id)").await;
    lake.refuses("INSERT INTO mixed VALUES (1, 1)", "partition `k=1`").await;
    lake.refuses("TRUNCATE TABLE mixed PARTITION (k = 2)", "no partition (k = 2)").await;
    assert_eq!(lake.agree("SELECT * FROM own").await, ["1"]);

    let outside = lake.folder.path().join("outside");
    let create =
        format!("CREATE TABLE e USING parquet LOCATION '{}' AS SELECT 1 a", outside.display());
    lake.run(&[&create]).await;
    lake.refuses("TRUNCATE TABLE e", "external").await;
}
