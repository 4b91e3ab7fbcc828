//! `CALL catalog.system.*`.

use std::path::Path;
use std::time::{Duration, SystemTime};

use lakeway_tests::Lake;

use super::{files_in, folder_of, metadata_file, mode, value};

fn age(folder: &Path, days: u64) {
    for file in files_in(folder) {
        let file = std::fs::File::options().write(true).open(file).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(days * 24 * 3600)).unwrap();
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn hive_tables_are_adopted_without_a_copy() {
    let lake = Lake::shared().await;
    for h in ["parquet", "orc", "avro"] {
        lake.spark(&[
            &format!("CREATE TABLE {h} (id int, m decimal(9,2), ts timestamp, s struct<x:int>) PARTITIONED BY (p string, n int) STORED AS {h}"),
            &format!("INSERT INTO {h} VALUES (1, 1.5, TIMESTAMP '2024-01-01 10:00:00', named_struct('x', 1), 'a/b', 1), (2, NULL, NULL, NULL, NULL, 2)"),
        ])
        .await;
        let (rows, files) =
            (lake.rows(&format!("SELECT * FROM {h}")).await, files_in(&folder_of(&lake, h)));
        assert_eq!(value(&lake, &format!("CALL system.snapshot('{h}', 'copy_{h}')")).await, "2");
        assert_eq!(lake.agree(&format!("SELECT * FROM copy_{h}")).await, rows);
        lake.refuses(&format!("CALL system.expire_snapshots('copy_{h}')"), "gc.enabled").await;
        lake.refuses(&format!("CALL system.add_files('copy_{h}', '{h}')"), "already has").await;
        lake.run(&[
            &format!("TRUNCATE TABLE copy_{h}"),
            &format!("CALL system.add_files('copy_{h}', '{h}', map('n', '01'))"),
        ])
        .await;
        assert_eq!(
            lake.agree(&format!("SELECT * FROM copy_{h} WHERE id = 1 AND m > 1")).await,
            rows[..1]
        );

        assert_eq!(value(&lake, &format!("CALL system.migrate('{h}')")).await, "2");
        assert_eq!(lake.agree(&format!("SELECT * FROM {h}")).await, rows);
        lake.run(&[
            &format!("UPDATE {h} SET id = 3 WHERE id = 2"),
            &format!("ALTER TABLE {h} RENAME COLUMN id TO key"),
        ])
        .await;
        assert_eq!(lake.agree(&format!("SELECT key, p FROM {h}")).await, ["1|a/b", "3|NULL"]);
        assert_eq!(lake.rows(&format!("SELECT * FROM {h}_backup_")).await, rows);
        lake.spark(&[&format!("DROP TABLE {h}_backup_")]).await;
        assert!(files.iter().all(|file| file.exists()));
    }
}

#[tokio::test]
async fn a_failed_migration_leaves_the_hive_table_as_it_was() {
    let lake = Lake::embedded().await;
    lake.run(&[
        "CREATE TABLE h STORED AS PARQUET AS SELECT 1 AS id",
        "CREATE TABLE text STORED AS TEXTFILE AS SELECT 1 AS id",
        "CREATE TABLE taken (id int)",
    ])
    .await;
    let state = async || {
        (
            value(&lake, "SHOW CREATE TABLE h").await,
            files_in(&folder_of(&lake, "h")),
            lake.rows("SHOW TABLES").await,
        )
    };
    let before = state().await;
    lake.refuses("CALL system.migrate('text')", "text").await;
    lake.refuses(
        "CALL system.migrate(table => 'h', backup_table_name => 'taken')",
        "already exists",
    )
    .await;
    // This fails only in the commit, after the Hive table has made way.
    lake.refuses(
        "CALL system.migrate('h', map('commit.retry.num-retries', 'many'))",
        "num-retries",
    )
    .await;
    assert_eq!(state().await, before);
    lake.run(&[
        "CALL system.migrate(table => 'h', drop_backup => true)",
        "DELETE FROM h WHERE id = 2",
    ])
    .await;
    assert_eq!(
        (lake.rows("SELECT * FROM h").await, lake.rows("SHOW TABLES").await),
        (vec!["1".into()], before.2)
    );
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_table_moves_between_metastores_by_its_metadata_file() {
    let (from, to) = (Lake::embedded().await, Lake::shared().await);
    from.run(&["CREATE TABLE t AS SELECT 1 AS id"]).await;
    let call = format!("CALL system.register_table('t', '{}')", metadata_file(&from, "t").await);
    assert!(value(&to, &call).await.ends_with("|1|1"));
    to.refuses(&call, "already exists").await;
    to.run(&["INSERT INTO t VALUES (2)"]).await;
    assert_eq!(to.agree("SELECT * FROM t").await, ["1", "2"]);
}

#[tokio::test]
async fn expiry_keeps_what_branches_tags_and_retention_need() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE t AS SELECT 1 AS id", "ALTER TABLE t CREATE TAG one"]).await;
    let first = value(&lake, "SELECT snapshot_id FROM t.snapshots").await;
    for id in 2..=5 {
        lake.run(&[&format!("INSERT OVERWRITE t VALUES ({id})")]).await;
    }
    assert_eq!(value(&lake, "CALL system.expire_snapshots('t')").await, "0|0|0|0|0|0");
    lake.refuses(
        &format!("CALL system.expire_snapshots(table => 't', snapshot_ids => array({first}))"),
        "named by `one`",
    )
    .await;
    let expire = "CALL system.expire_snapshots('t', TIMESTAMP '2100-01-01 00:00:00', 2)";
    assert_eq!(value(&lake, expire).await, "2|0|0|4|2|0");
    assert_eq!(files_in(&folder_of(&lake, "t/data")).len(), 3);
    assert_eq!(lake.rows("SELECT * FROM t.tag_one UNION ALL SELECT * FROM t").await, ["1", "5"]);

    lake.refuses(&format!("CALL system.rollback_to_snapshot('t', {first})"), "not an ancestor")
        .await;
    let parent =
        value(&lake, "SELECT parent_id FROM t.snapshots ORDER BY committed_at DESC LIMIT 1").await;
    assert!(
        value(&lake, &format!("CALL system.rollback_to_snapshot('t', {parent})"))
            .await
            .ends_with(&parent)
    );
    assert_eq!(lake.rows("SELECT * FROM t").await, ["4"]);
}

#[tokio::test]
async fn compaction_merges_small_files_and_applies_deletes() {
    let lake = Lake::embedded().await;
    lake.run(&[&format!(
        "CREATE TABLE t (id bigint, p int) PARTITIONED BY (p) {}",
        mode(2, "merge-on-read")
    )])
    .await;
    for start in (0..50).step_by(10) {
        lake.run(&[&format!(
            "INSERT INTO t SELECT value, value % 2 FROM range({start}, {})",
            start + 10
        )])
        .await;
    }
    lake.run(&["DELETE FROM t WHERE id IN (2, 3)"]).await;
    let rows = lake.rows("SELECT * FROM t").await;
    let files = "SELECT partition.p, content, count(*) FROM t.files GROUP BY 1, 2";
    assert!(
        value(&lake, "CALL system.rewrite_data_files(table => 't', where => 'p = 0')")
            .await
            .starts_with("5|1|")
    );
    assert_eq!(lake.rows(files).await, ["0|0|1", "1|0|5", "1|1|1"]);
    lake.run(&["CALL system.rewrite_data_files('t', 'sort', 'id DESC')"]).await;
    assert_eq!(
        (lake.rows(files).await.join(" "), lake.rows("SELECT * FROM t").await),
        ("0|0|1 1|0|1".into(), rows)
    );
    assert_eq!(value(&lake, "SELECT id FROM t WHERE p = 1 LIMIT 1").await, "49");
    assert!(value(&lake, "CALL system.rewrite_data_files('t')").await.starts_with("0|0|0"));
    lake.refuses(
        "CALL system.rewrite_data_files(table => 't', options => map('min-input-file', '2'))",
        "`min-input-files`",
    )
    .await;
}

#[tokio::test]
async fn a_compactions_filter_is_in_the_sessions_dialect_and_limits() {
    let lake = Lake::embedded().await;
    lake.run(&[
        "CREATE TABLE t PARTITIONED BY (p) AS SELECT * FROM (VALUES ('a'), ('b')) v(p)",
        "SET lakeway.dialect=spark",
    ])
    .await;
    let call = |filter: &str| {
        let options = "options => map('rewrite-all', 'true')";
        format!("CALL system.rewrite_data_files(table => 't', {options}, where => '{filter}')")
    };
    assert!(value(&lake, &call(r#"p = "a""#)).await.starts_with("1|1|"));
    lake.refuses(&call(&["p IS NULL"; 20_000].join(" OR ")), "chains more than").await;
}

#[tokio::test]
async fn only_old_orphans_of_this_table_are_removed() {
    let lake = Lake::embedded().await;
    lake.run(&[
        &format!("CREATE TABLE t {} AS SELECT value AS id FROM range(5)", mode(3, "merge-on-read")),
        "DELETE FROM t WHERE id = 1",
        "INSERT OVERWRITE t VALUES (9)",
    ])
    .await;
    let folder = folder_of(&lake, "t");
    for name in ["data/old.parquet", "data/_hidden"] {
        std::fs::write(folder.join(name), "x").unwrap();
    }
    age(&folder, 2);
    assert_eq!(lake.rows("CALL system.remove_orphan_files('t')").await, [""; 0]);
    age(&folder, 4);
    std::fs::write(folder.join("data/new.parquet"), "x").unwrap();
    let mut files = files_in(&folder);
    let orphan = format!("file:{}", folder.join("data/old.parquet").display());
    lake.refuses(
        "CALL system.remove_orphan_files('t', TIMESTAMP '2100-01-01 00:00:00')",
        "24 hours",
    )
    .await;
    assert_eq!(
        value(&lake, "CALL system.remove_orphan_files(table => 't', dry_run => true)").await,
        orphan
    );
    assert_eq!(value(&lake, "CALL system.remove_orphan_files('t')").await, orphan);
    files.retain(|file| !file.ends_with("old.parquet"));
    assert_eq!(files_in(&folder), files);

    // What a killed writer leaves.
    std::fs::write(folder.join("data/unfinished.parquet#1"), "x").unwrap();
    age(&folder, 4);
    assert_eq!(lake.rows("CALL system.remove_orphan_files('t')").await.len(), 2);
    assert!(!folder.join("data/unfinished.parquet#1").exists());

    // A new table under a renamed one's old name gets the same folder.
    lake.run(&["ALTER TABLE t RENAME TO u", "CREATE TABLE t AS SELECT 1 AS id"]).await;
    lake.refuses("CALL system.remove_orphan_files('t')", "another table's").await;
    assert_eq!(lake.rows("SELECT * FROM u").await, ["9"]);
}
