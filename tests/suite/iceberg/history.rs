//! Time travel, branches, tags and the metadata tables.

use lakeway_tests::Lake;

use super::{mode, value};

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn earlier_states_and_branches() {
    let lake = Lake::shared().await;
    for version in [1, 2] {
        let t = format!("{}.t{version}", lake.schema);
        lake.spark(&[
            &format!("CREATE TABLE {t} USING iceberg TBLPROPERTIES ('format-version'='{version}') AS SELECT 1 AS id"),
            &format!("ALTER TABLE {t} CREATE TAG first"),
        ])
        .await;
        let first =
            value(&lake, &format!("SELECT snapshot_id, committed_at FROM {t}.snapshots")).await;
        let (id, time) = first.split_once('|').unwrap();
        lake.run(&[
            &format!("ALTER TABLE {t} CREATE BRANCH audit RETAIN 7 DAYS WITH SNAPSHOT RETENTION 3 SNAPSHOTS"),
            &format!("ALTER TABLE {t} ADD COLUMN s string"),
            &format!("INSERT INTO {t} VALUES (2, 'main')"),
            &format!("INSERT INTO {t}.branch_audit VALUES (3, 'audit')"),
            &format!("DELETE FROM {t}.branch_audit WHERE id = 1"),
        ])
        .await;
        for (state, expected) in [
            (String::new(), "1|NULL 2|main"),
            (format!(" VERSION AS OF {id}"), "1"),
            (" VERSION AS OF 'first'".into(), "1"),
            (format!(" TIMESTAMP AS OF '{time}'"), "1"),
            (" VERSION AS OF 'audit'".into(), "3|audit"),
            (".branch_audit".into(), "3|audit"),
            (".tag_first".into(), "1"),
        ] {
            assert_eq!(
                lake.rows(&format!("SELECT * FROM {t}{state}")).await.join(" "),
                expected,
                "{state}"
            );
            assert_eq!(
                lake.spark(&[&format!("SELECT * FROM ice.{t}{state}")]).await.join(" "),
                expected,
                "{state}"
            );
        }
        lake.refuses(&format!("SELECT * FROM {t} VERSION AS OF 12"), "no snapshot 12").await;
        lake.refuses(
            &format!("SELECT * FROM {t} TIMESTAMP AS OF '2001-01-01'"),
            "no snapshot from",
        )
        .await;
        lake.refuses(&format!("INSERT INTO {t}.tag_first VALUES (9)"), "only a branch").await;
        lake.refuses(&format!("ALTER TABLE {t} DROP BRANCH first"), "not a branch").await;
        lake.run(&[
            &format!("ALTER TABLE {t} REPLACE BRANCH audit"),
            &format!("ALTER TABLE {t} DROP TAG first"),
        ])
        .await;
        let refs = format!(
            "SELECT name, max_reference_age_in_ms, min_snapshots_to_keep FROM ice.{t}.refs"
        );
        assert_eq!(lake.spark(&[&refs]).await, ["audit|604800000|3", "main|NULL|NULL"]);
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn metadata_tables_match_sparks() {
    let lake = Lake::shared().await;
    let t = format!("{}.t", lake.schema);
    lake.spark(&[
        &format!(
            "CREATE TABLE t (id int, day date) USING iceberg PARTITIONED BY (months(day)) {}",
            mode(3, "merge-on-read")
        ),
        "INSERT INTO t VALUES (1, DATE '2024-01-01'), (2, DATE '2024-01-02'), (3, NULL)",
        "ALTER TABLE t ADD PARTITION FIELD bucket(4, id)",
        "ALTER TABLE t CREATE TAG old RETAIN 1 DAYS",
    ])
    .await;
    lake.run(&["INSERT INTO t VALUES (4, DATE '2024-03-01')", "DELETE FROM t WHERE id = 2"]).await;
    let files = "content, file_path, file_format, spec_id, partition, record_count, file_size_in_bytes, \
                 split_offsets, first_row_id, referenced_data_file, content_offset, value_counts[CAST(1 AS int)]";
    let snapshots =
        "committed_at, snapshot_id, parent_id, operation, manifest_list, summary['total-records']";
    for (table, columns) in [
        ("snapshots", snapshots),
        ("history", "*"),
        ("refs", "*"),
        ("metadata_log_entries", "*"),
        (
            "manifests",
            "content, path, length, partition_spec_id, added_snapshot_id, added_data_files_count, added_delete_files_count, partition_summaries",
        ),
        ("files", files),
        ("delete_files", files),
        ("partitions", "*"),
    ] {
        let theirs = lake.spark(&[&format!("SELECT {columns} FROM ice.{t}.{table}")]).await;
        assert_eq!(
            lake.rows(&format!("SELECT {columns} FROM {t}.{table}")).await,
            theirs,
            "{table}"
        );
    }
    let summary = "SELECT operation, summary['added-dvs'], summary['total-position-deletes'], summary['total-data-files']";
    assert_eq!(
        lake.rows(&format!("{summary} FROM t.snapshots")).await,
        ["append|NULL|0|2", "append|NULL|0|3", "delete|1|1|3"]
    );
}
