//! Inserting, overwriting and replacing.

use lakeway_tests::Lake;

use super::read::{COLUMNS, ROWS};
use super::{files_in, folder_of, scan_count, value};

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn spark_reads_and_prunes_every_type_and_partitioning() {
    let lake = Lake::on_s3().await;
    let partitionings = [
        (1, "b, l, m, w, dt, ts, s, f"),
        (2, "years(dt), hours(ts), bucket(5, s), bucket(3, m), truncate(100, l), st.p"),
        (3, "months(dt), days(ts), truncate(2, s), bucket(7, dt), truncate(10, m), d"),
    ];
    for (version, partitioning) in partitionings {
        let t = format!("t{version}");
        let properties = format!("TBLPROPERTIES ('format-version'='{version}')");
        lake.run(&[&format!("CREATE TABLE {t} ({COLUMNS}) USING iceberg PARTITIONED BY ({partitioning}) {properties}")]).await;
        for row in ROWS {
            lake.run(&[&format!("INSERT INTO {t} {row}")]).await;
        }
        let nested = "[named_struct('x', 1, 'y', 'a')], map([7], [['u', NULL]])";
        lake.run(&[&format!("INSERT INTO {t} (id, ntz, bin, a, mp) SELECT 4, '2020-01-01 01:02:03', 'bytes'::bytea, {nested}")]).await;
        assert_eq!(lake.agree(&format!("SELECT * FROM {t}")).await.len(), 4);
        let filters = [
            "s = '北京 a/b'",
            "m = -1234567.89",
            "dt = DATE '1500-03-01'",
            "ts < '1970-01-01 00:00:00'",
            "l > 0",
            "w > 1",
            "st.p = 1",
        ];
        let found =
            lake.spark(&[&format!("SELECT id FROM {t} WHERE {}", filters.join(" AND "))]).await;
        assert_eq!(found, ["1"], "{t}");
        // Spark puts the same rows in the same partitions, with the same metrics.
        let copy = format!(
            "CREATE TABLE c{version} USING iceberg PARTITIONED BY ({partitioning}) {properties} AS SELECT * FROM {t}"
        );
        lake.spark(&[&copy]).await;
        let described = |table: &str| {
            let bounds = ["m", "w", "dt", "ts", "s", "l", "f", "d"].map(|c| {
                format!(
                    "min(m.{c}.lower_bound), max(m.{c}.upper_bound), sum(m.{c}.null_value_count)"
                )
            });
            let files = format!(
                "SELECT partition, readable_metrics AS m FROM ice.{}.{table}.files",
                lake.schema
            );
            format!("SELECT partition, {} FROM ({files}) GROUP BY partition", bounds.join(", "))
        };
        assert_eq!(
            lake.spark(&[&described(&t)]).await,
            lake.spark(&[&described(&format!("c{version}"))]).await
        );
    }
}

#[tokio::test]
async fn overwrites_replace_what_they_should() {
    let lake = Lake::embedded().await;
    let fill = "INSERT OVERWRITE t VALUES (1, 'a', 1), (2, 'a', 2), (3, 'b', 1), (4, NULL, 1)";
    lake.run(&["CREATE TABLE t (id int, p string, q int) PARTITIONED BY (p, q)"]).await;
    for (mode, statement, expected) in [
        ("static", "INSERT OVERWRITE t VALUES (9, 'a', 1)", "9"),
        ("static", "INSERT OVERWRITE t PARTITION (p = 'a', q) VALUES (9, 1)", "3 4 9"),
        ("static", "INSERT OVERWRITE t PARTITION (p = NULL, q = 1) VALUES (9)", "1 2 3 9"),
        ("static", "INSERT OVERWRITE t SELECT id + 4, p, q FROM t WHERE id > 2", "7 8"),
        ("static", "INSERT OVERWRITE t SELECT * FROM t WHERE false", ""),
        ("static", "TRUNCATE TABLE t", ""),
        ("dynamic", "INSERT OVERWRITE t VALUES (9, 'a', 1), (8, NULL, 1)", "2 3 8 9"),
        ("dynamic", "INSERT OVERWRITE t SELECT * FROM t WHERE false", "1 2 3 4"),
    ] {
        let set = |mode| format!("SET spark.sql.sources.partitionOverwriteMode={mode}");
        lake.run(&[&set("static"), fill, &set(mode), statement]).await;
        assert_eq!(lake.rows("SELECT id FROM t").await.join(" "), expected, "{mode}: {statement}");
    }
}

#[tokio::test]
async fn an_overwrite_after_a_spec_change_takes_old_files_or_is_refused() {
    let lake = Lake::embedded().await;
    lake.run(&[
        "CREATE TABLE t (id int, p string)",
        "INSERT INTO t VALUES (1, 'a')",
        "INSERT INTO t VALUES (2, 'b'), (3, 'c')",
        "ALTER TABLE t ADD PARTITION FIELD p",
        "INSERT OVERWRITE t PARTITION (p = 'a') VALUES (4)",
    ])
    .await;
    let files = files_in(&folder_of(&lake, "t"));
    lake.refuses("INSERT OVERWRITE t PARTITION (p = 'b') VALUES (5)", "both in and outside").await;
    assert_eq!(lake.rows("SELECT id FROM t").await, ["2", "3", "4"]);
    assert_eq!(files_in(&folder_of(&lake, "t")), files);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_replace_is_atomic_and_keeps_history() {
    let lake = Lake::shared().await;
    for version in [1, 2, 3] {
        let t = format!("t{version}");
        let properties = format!("TBLPROPERTIES ('format-version'='{version}')");
        lake.run(&[&format!("CREATE TABLE {t} USING iceberg PARTITIONED BY (id) {properties} AS SELECT 0 AS id, 'a' AS s")]).await;
        let first = value(&lake, &format!("SELECT snapshot_id FROM {t}.snapshots")).await;
        lake.refuses(
            &format!("CREATE OR REPLACE TABLE {t} USING iceberg AS SELECT 1 / id AS id FROM {t}"),
            "ivide by zero",
        )
        .await;
        assert_eq!(lake.agree(&format!("SELECT * FROM {t}")).await, ["0|a"]);
        lake.run(&[&format!("CREATE OR REPLACE TABLE {t} USING iceberg PARTITIONED BY (s) AS SELECT id + 1 AS id, s, 2.5 AS x FROM {t}")]).await;
        assert_eq!(lake.agree(&format!("SELECT * FROM {t} WHERE s = 'a'")).await, ["1|a|2.5"]);
        assert_eq!(lake.agree(&format!("SELECT * FROM {t} VERSION AS OF {first}")).await, ["0|a"]);
    }
    lake.refuses("REPLACE TABLE t1 USING iceberg AS SELECT 1 AS y", "format version 1 must").await;
    lake.run(&["REPLACE TABLE t3 USING iceberg AS SELECT 1 AS y"]).await;
    assert_eq!(lake.agree("SELECT * FROM t3").await, ["1"]);
    lake.refuses("CREATE TABLE u USING iceberg AS SELECT 1 / (id - 1) FROM t2", "ivide by zero")
        .await;
    lake.refuses("SELECT * FROM u", "does not exist").await;
}

#[tokio::test]
async fn files_are_sorted_sized_and_compressed_as_the_table_says() {
    let lake = Lake::embedded().await;
    lake.run(&[
        "CREATE TABLE t (id bigint) TBLPROPERTIES ('write.target-file-size-bytes'='50000', 'write.parquet.compression-codec'='uncompressed')",
        "ALTER TABLE t WRITE ORDERED BY id DESC",
        "INSERT INTO t SELECT value * 7919 % 100000 FROM range(100000)",
    ])
    .await;
    assert!(scan_count(&lake, "SELECT * FROM t", "files_planned").await > 5);
    assert_eq!(scan_count(&lake, "SELECT * FROM t WHERE id = 50000", "files_planned").await, 1);
    assert!(
        value(&lake, "SELECT sum(file_size_in_bytes) FROM t.files").await.parse::<u64>().unwrap()
            > 800_000
    );
    lake.run(&["UPDATE t SET id = -id WHERE id % 1000 = 1"]).await;
    assert_eq!(lake.rows("SELECT count(*), min(id) FROM t").await, ["100000|-99001"]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn small_manifests_are_merged_and_old_metadata_is_deleted() {
    let lake = Lake::shared().await;
    lake.run(&["CREATE TABLE t (id int) USING iceberg TBLPROPERTIES ('format-version'='3', \
                'commit.manifest.min-count-to-merge'='5', 'write.metadata.delete-after-commit.enabled'='true', \
                'write.metadata.previous-versions-max'='2')"])
        .await;
    for id in 0..12 {
        lake.run(&[&format!("INSERT INTO t VALUES ({id})")]).await;
    }
    assert!(lake.rows("SELECT path FROM t.manifests").await.len() <= 5);
    assert_eq!(
        lake.spark(&[
            "SELECT count(DISTINCT _row_id) FROM t WHERE _last_updated_sequence_number = id + 1"
        ])
        .await,
        ["12"]
    );
    let files = files_in(&folder_of(&lake, "t"));
    assert_eq!(
        files.iter().filter(|file| file.extension().is_some_and(|e| e == "json")).count(),
        3
    );
}

#[tokio::test]
async fn purge_deletes_only_the_tables_own_files() {
    let lake = Lake::embedded().await;
    lake.run(&[
        "CREATE TABLE t AS SELECT 1 AS id",
        "INSERT OVERWRITE t VALUES (2)",
        "CREATE TABLE kept AS SELECT 1 AS id",
    ])
    .await;
    let stranger = folder_of(&lake, "t").join("data/other.parquet");
    std::fs::write(&stranger, "x").unwrap();
    lake.run(&["ALTER TABLE t SET TBLPROPERTIES ('gc.enabled'='false')"]).await;
    lake.refuses("DROP TABLE t PURGE", "gc.enabled").await;
    lake.run(&[
        "ALTER TABLE t UNSET TBLPROPERTIES ('gc.enabled')",
        "DROP TABLE t PURGE",
        "DROP TABLE kept",
    ])
    .await;
    assert_eq!(files_in(&folder_of(&lake, "t")), [stranger]);
    assert_eq!(files_in(&folder_of(&lake, "kept/data")).len(), 1);
}
