//! A statement that was planned before another writer's commit.

use lakeway::datafusion::prelude::lit;
use lakeway::datafusion::prelude::{DataFrame, col};
use lakeway::{Catalog, LakeCatalog};
use lakeway::{EditKind, ErrorKind, FILE_COLUMN, POSITION_COLUMN, TableName};
use lakeway_tests::Lake;

use super::{files_in, folder_of, mode};

/// Deletes id 1 from `t` as it was before `other` ran.
async fn delete_after(lake: &Lake, other: &str) -> Result<u64, ErrorKind> {
    let catalog = lake.ctx.catalog("spark_catalog").unwrap();
    let catalog: &LakeCatalog = catalog.downcast_ref().unwrap();
    let table = catalog.load_table(&TableName::new(&lake.schema, "t")).await.unwrap();
    let edit = table.edit(EditKind::Delete).unwrap();
    let rows: DataFrame =
        lake.ctx.read_table(edit.clone()).unwrap().filter(col("id").eq(lit(1))).unwrap();
    let changes =
        rows.select_columns(&[FILE_COLUMN, POSITION_COLUMN]).unwrap().into_unoptimized_plan();
    lake.run(&[other]).await;
    let files = files_in(&folder_of(lake, "t"));
    let outcome = edit.apply(&lake.ctx.state(), changes).await.map_err(|error| error.kind());
    assert!(
        outcome.is_ok() || files_in(&folder_of(lake, "t")) == files,
        "files were left by {other}"
    );
    outcome
}

#[tokio::test]
async fn commits_conflict_as_in_java() {
    let compact =
        "CALL system.rewrite_data_files(table => 't', options => map('rewrite-all', 'true'))";
    for (version, write_mode, isolation, other, left) in [
        (2, "copy-on-write", "serializable", "INSERT INTO t VALUES (9, 'a')", Some("2 3 4 9")),
        (2, "copy-on-write", "serializable", "INSERT INTO t VALUES (1, 'b')", None),
        (2, "copy-on-write", "snapshot", "INSERT INTO t VALUES (1, 'b')", Some("1 2 3 4")),
        (2, "copy-on-write", "snapshot", "DELETE FROM t WHERE id = 2", None),
        (2, "copy-on-write", "serializable", "DELETE FROM t WHERE id = 4", Some("2 3")),
        (2, "copy-on-write", "serializable", "ALTER TABLE t ADD COLUMN c int", Some("2 3 4")),
        (2, "copy-on-write", "snapshot", compact, None),
        (2, "copy-on-write", "snapshot", "CREATE OR REPLACE TABLE t AS SELECT 1 AS id", None),
        (2, "merge-on-read", "serializable", "DELETE FROM t WHERE id = 2", Some("3 4")),
        (2, "merge-on-read", "serializable", "UPDATE t SET p = 'z' WHERE id = 1", None),
        (2, "merge-on-read", "snapshot", compact, None),
        (
            2,
            "merge-on-read",
            "snapshot",
            "ALTER TABLE t SET TBLPROPERTIES ('format-version'='3')",
            None,
        ),
        (3, "merge-on-read", "snapshot", "DELETE FROM t WHERE id = 2", None),
        (3, "merge-on-read", "serializable", "DELETE FROM t WHERE id = 4", Some("2 3")),
    ] {
        let lake = Lake::embedded().await;
        let properties = mode(version, write_mode)
            .replace(')', &format!(", 'write.delete.isolation-level'='{isolation}')"));
        let create = format!("CREATE TABLE t (id int, p string) PARTITIONED BY (p) {properties}");
        lake.run(&[&create, "INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a'), (4, 'b')"]).await;
        let case = format!("version {version}, {write_mode}, {isolation}: {other}");
        assert_eq!(
            delete_after(&lake, other).await,
            left.map(|_| 1).ok_or(ErrorKind::Conflict),
            "{case}"
        );
        if let Some(left) = left {
            assert_eq!(lake.rows("SELECT id FROM t").await.join(" "), left, "{case}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_acknowledged_update_is_lost() {
    for (version, write_mode) in super::MODES {
        let lake = Lake::embedded().await;
        lake.run(&[&format!(
            "CREATE TABLE t {} AS SELECT value AS id, 0 AS n FROM range(3)",
            mode(version, write_mode)
        )])
        .await;
        let writer = async |statement: &str| {
            let mut done = 0;
            for _ in 0..6 {
                match lake.try_rows(statement).await {
                    Ok(_) => done += 1,
                    Err(error) => assert_eq!(error.kind(), ErrorKind::Conflict, "{error}"),
                }
            }
            done
        };
        let update = "UPDATE t SET n = n + 1 WHERE id = 1";
        let compact =
            "CALL system.rewrite_data_files(table => 't', options => map('rewrite-all', 'true'))";
        let (a, b, inserts, _) = tokio::join!(
            writer(update),
            writer(update),
            writer("INSERT INTO t VALUES (7, 0)"),
            writer(compact)
        );
        assert_eq!(inserts, 6);
        assert_eq!(lake.rows("SELECT count(*), sum(n) FROM t").await, [format!("9|{}", a + b)]);
    }
}
