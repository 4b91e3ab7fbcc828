//! `DELETE`, `UPDATE` and `MERGE`.

use lakeway_tests::{Lake, spark};

use super::{MODES, files_in, folder_of, mode, value};

const FILL: &str = "VALUES (1, 10, 'a'), (2, NULL, 'a'), (3, 30, 'b'), (4, 40, NULL), (5, 0, 'b')";

/// Each is run by both engines on twin tables. `s` has id 3 twice, and a NULL.
const STATEMENTS: [&str; 18] = [
    "DELETE FROM {t} WHERE false",
    "DELETE FROM {t} WHERE CAST(NULL AS boolean)",
    "DELETE FROM {t} WHERE n > 20",
    "DELETE FROM {t} WHERE NOT (n > 20)",
    "DELETE FROM {t} WHERE n <> 10",
    "DELETE FROM {t} WHERE id IN (SELECT id FROM s)",
    "DELETE FROM {t} WHERE id NOT IN (SELECT id FROM s)",
    "DELETE FROM {t} x WHERE NOT EXISTS (SELECT 1 FROM s WHERE s.id = x.id)",
    "DELETE FROM {t} WHERE n = (SELECT max(n) FROM {t})",
    "DELETE FROM {t}",
    "UPDATE {t} SET n = id, id = n WHERE n <> 10",
    "UPDATE {t} SET p = 'c' WHERE id IN (SELECT id FROM s)",
    "MERGE INTO {t} t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = s.n",
    "MERGE INTO {t} t USING s ON t.id = s.id WHEN MATCHED THEN DELETE",
    "MERGE INTO {t} t USING s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *",
    "MERGE INTO {t} t USING s ON t.id = s.id AND s.n <> 300 WHEN MATCHED AND t.n > 20 THEN DELETE \
     WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED AND s.id > 5 THEN INSERT (id, n, p) VALUES (s.id, 0, NULL) \
     WHEN NOT MATCHED BY SOURCE AND t.n = 0 THEN UPDATE SET p = 'z'",
    "MERGE INTO {t} t USING s ON t.id = s.id WHEN MATCHED AND s.n = 300 THEN UPDATE SET n = s.n",
    "MERGE INTO {t} t USING s ON t.id = s.id AND s.n <> 300 WHEN NOT MATCHED BY SOURCE THEN DELETE",
];

async fn does_what_spark_does(version: u8, write_mode: &str) {
    let lake = Lake::shared().await;
    lake.run(&["CREATE TABLE s (id int, n int, p string) USING iceberg",
        "INSERT INTO s VALUES (1, 100, 'x'), (3, 300, 'x'), (3, 301, 'y'), (9, 900, 'x'), (NULL, 0, 'x')"]).await;
    let (mut differences, use_schema) = (Vec::new(), format!("USE {}", lake.schema));
    for (number, statement) in STATEMENTS.iter().enumerate() {
        let [ours, theirs] = ["ours", "theirs"].map(|side| format!("{side}{number}"));
        for table in [&ours, &theirs] {
            let create = format!(
                "CREATE TABLE {table} (id int, n int, p string) USING iceberg PARTITIONED BY (p) {}",
                mode(version, write_mode)
            );
            lake.run(&[&create, &format!("INSERT INTO {table} {FILL}")]).await;
        }
        let by_us = lake.try_rows(&statement.replace("{t}", &ours)).await;
        let by_spark = spark::try_run(&[&use_schema, &statement.replace("{t}", &theirs)]).await;
        let left = lake.agree(&format!("SELECT * FROM {ours}")).await;
        let expected = lake.rows(&format!("SELECT * FROM {theirs}")).await;
        if by_us.is_ok() != by_spark.is_ok() || left != expected {
            differences.push(format!(
                "{statement}\n  Lakeway: {by_us:?} {left:?}\n  Spark: {by_spark:?} {expected:?}"
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn copy_on_write_does_what_spark_does() {
    does_what_spark_does(2, "copy-on-write").await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn merge_on_read_does_what_spark_does() {
    does_what_spark_does(3, "merge-on-read").await;
}

/// Spark deletes the NULL partition in the first, and doubles a row in the second.
#[tokio::test]
async fn sql_decides_where_spark_is_wrong() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE t (id int, n int, p string) PARTITIONED BY (p)"]).await;
    for (statement, left) in [
        ("DELETE FROM t WHERE p <> 'a'", "1 2 4"),
        (
            "MERGE INTO t USING (VALUES (3), (3)) s(id) ON t.id = s.id WHEN NOT MATCHED BY SOURCE THEN DELETE",
            "3",
        ),
    ] {
        lake.run(&[&format!("INSERT OVERWRITE t {FILL}"), statement]).await;
        assert_eq!(lake.rows("SELECT id FROM t").await.join(" "), left, "{statement}");
    }
}

#[tokio::test]
async fn whole_files_are_dropped_without_being_read() {
    let lake = Lake::embedded().await;
    for (number, (version, write_mode)) in MODES.into_iter().enumerate() {
        let t = format!("t{number}");
        let create = format!(
            "CREATE TABLE {t} (id int, n int, p string) PARTITIONED BY (p) {}",
            mode(version, write_mode)
        );
        lake.run(&[&create, &format!("INSERT INTO {t} {FILL}")]).await;
        for file in files_in(&folder_of(&lake, &format!("{t}/data/p=a"))) {
            std::fs::write(file, "not Parquet").unwrap();
        }
        assert_eq!(lake.rows(&format!("DELETE FROM {t} WHERE p = 'a' OR id > 4")).await, ["3"]);
        assert_eq!(lake.rows(&format!("SELECT id FROM {t}")).await, ["3", "4"]);
    }
}

#[tokio::test]
async fn each_mode_writes_its_own_kind_of_file() {
    let lake = Lake::embedded().await;
    let expected = [
        vec!["0|PARQUET|7"],
        vec!["0|PARQUET|10", "1|PARQUET|3"],
        vec!["0|PARQUET|7"],
        vec!["0|PARQUET|10", "1|PUFFIN|3"],
    ];
    for (number, ((version, write_mode), files)) in MODES.into_iter().zip(expected).enumerate() {
        let t = format!("t{number}");
        lake.run(&[&format!(
            "CREATE TABLE {t} {} AS SELECT value AS id FROM range(10)",
            mode(version, write_mode)
        )])
        .await;
        for id in [0, 5, 9, 5] {
            lake.run(&[&format!("DELETE FROM {t} WHERE id = {id}")]).await;
        }
        let described = format!("SELECT content, file_format, record_count FROM {t}.files");
        assert_eq!(lake.rows(&described).await, files);
        assert_eq!(value(&lake, &format!("SELECT count(*) FROM {t}.snapshots")).await, "4");
        // A deleted row is never computed on.
        assert_eq!(lake.rows(&format!("SELECT sum(8 / id) FROM {t}")).await, ["19"]);
        lake.run(&[&format!("DELETE FROM {t} WHERE id % 10 < 10")]).await;
        assert_eq!(lake.rows(&described).await, [""; 0]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn large_edits_keep_every_other_row() {
    let lake = Lake::embedded().await;
    lake.run(&[
        "SET datafusion.execution.parquet.pushdown_filters = true",
        "SET datafusion.optimizer.repartition_file_min_size = 1",
    ])
    .await;
    for (number, (version, write_mode)) in MODES.into_iter().enumerate() {
        let t = format!("t{number}");
        lake.run(&[
            &format!("CREATE TABLE {t} (id bigint, n bigint) {}", mode(version, write_mode).replace(")", ", 'write.parquet.row-group-size-bytes'='40000', 'write.parquet.page-row-limit'='500')")),
            &format!("INSERT INTO {t} SELECT value, 0 FROM range(60000)"),
            &format!("DELETE FROM {t} WHERE id % 3 = 0 AND id >= 30000"),
            &format!("UPDATE {t} SET n = 1 WHERE id BETWEEN 45000 AND 45002"),
            &format!("MERGE INTO {t} t USING range(59990, 60010) s ON t.id = s.value WHEN MATCHED THEN UPDATE SET n = 10 WHEN NOT MATCHED THEN INSERT VALUES (value, 100)"),
        ])
        .await;
        assert_eq!(
            lake.rows(&format!("SELECT count(*), count(DISTINCT id), sum(n) FROM {t}")).await,
            ["50013|50013|1372"]
        );
        assert_eq!(
            lake.rows(&format!("SELECT id FROM {t} WHERE id > 39998 AND id < 40004")).await,
            ["40000", "40001", "40003"]
        );
        assert_eq!(
            lake.rows(&format!("SELECT count(*) FROM (SELECT id FROM {t} LIMIT 45000)")).await,
            ["45000"]
        );
    }
}

#[tokio::test]
async fn a_failed_edit_leaves_no_file() {
    let lake = Lake::embedded().await;
    lake.run(&[
        "CREATE TABLE t (id int NOT NULL, n int, p string)",
        &format!("INSERT INTO t {FILL}"),
    ])
    .await;
    let before = files_in(&folder_of(&lake, "t"));
    lake.refuses("UPDATE t SET id = n", "NOT NULL").await;
    lake.refuses(
        "MERGE INTO t USING t s ON t.p = s.p WHEN MATCHED THEN UPDATE SET n = 1",
        "more than one",
    )
    .await;
    lakeway::io::settle().await;
    assert_eq!(files_in(&folder_of(&lake, "t")), before);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn copied_rows_keep_their_lineage() {
    let lake = Lake::shared().await;
    lake.spark(&[
        &format!("CREATE TABLE t (id int, n int) USING iceberg {}", mode(3, "copy-on-write")),
        "INSERT INTO t VALUES (1, 0), (2, 0), (3, 0), (4, 0)",
        "INSERT INTO t VALUES (5, 0), (6, 0)",
        "UPDATE t SET n = 1 WHERE id = 2",
    ])
    .await;
    let lineage = "SELECT id, _row_id, _last_updated_sequence_number FROM t WHERE id NOT IN (1, 5)";
    let before = lake.spark(&[lineage]).await;
    lake.run(&["DELETE FROM t WHERE id = 1", "UPDATE t SET n = 2 WHERE id = 5"]).await;
    assert_eq!(lake.spark(&[lineage]).await, before);
    lake.run(&[
        "CALL system.rewrite_data_files(table => 't', options => map('rewrite-all', 'true'))",
    ])
    .await;
    assert_eq!(lake.spark(&[lineage]).await, before);
    assert_eq!(lake.spark(&["SELECT count(DISTINCT _row_id) FROM t"]).await, ["5"]);
}
