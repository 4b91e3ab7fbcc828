//! Writes that fail, are cancelled or are killed, at each of their steps.

use std::fs;
use std::time::Duration;

use lakeway::ErrorKind;
use lakeway_tests::proxy::{FORBIDDEN, Fault, Proxy, is_change};
use lakeway_tests::{Lake, server};

use super::{assert_tidy, files, folder, name};

const JOURNAL: &str = ".lakeway-journal";
const CREATE: &str = "CREATE TABLE t (id int, k int) USING parquet PARTITIONED BY (k)";
const RESET: &str = "INSERT OVERWRITE t VALUES (1, 1), (2, 2)";
const OLD: [&str; 2] = ["1|1", "2|2"];

const FAIL: Fault = Fault::Refuse(FORBIDDEN);
/// To storage, the same as a writer that was killed.
const KILL: Fault = Fault::Lockout(FORBIDDEN);

/// In front of S3, counting only changes.
async fn s3_proxy() -> Proxy {
    let proxy = Proxy::to(&server("S3_ENDPOINT")).await;
    proxy.only(is_change);
    proxy
}

/// Another session in the schema of `lake`, with one setting changed.
async fn second_session(lake: &Lake, key: &str, value: &str) -> Lake {
    let second = Lake::open(lake.properties.clone().with(key, value)).await;
    second.run(&[&format!("USE {}", lake.schema)]).await;
    second
}

/// Stops `sql` at each of its changes to storage in turn. Returns how many left the old rows, and
/// how many the new.
async fn stop_at_each_step(fault: Fault, sql: &str, new: &[&str], with_spark: bool) -> [usize; 2] {
    let (lake, proxy) = (Lake::on_s3().await, s3_proxy().await);
    let writer = second_session(&lake, "s3-endpoint", &proxy.url).await;
    lake.run(&[CREATE]).await;
    let mut outcomes = [0, 0];
    for step in 0.. {
        lake.run(&[RESET]).await;
        proxy.inject(fault, step);
        let outcome = writer.try_rows(sql).await.map_err(|error| error.kind());
        lakeway::io::settle().await;
        let has_struck = proxy.heal().await;

        let rows = lake.rows("SELECT * FROM t").await;
        let is_right = match outcome {
            Ok(_) => rows == new,
            Err(ErrorKind::CommitUnknown) => rows == OLD || rows == new,
            Err(_) => rows == OLD,
        };
        assert!(is_right, "{sql}, step {step}: {outcome:?}, {rows:?}");
        if !has_struck {
            break;
        }
        outcomes[usize::from(rows == new)] += 1;
        if with_spark && files(&lake, "t").await.contains(&JOURNAL.into()) {
            let seen = lake.spark(&["SELECT * FROM t"]).await;
            assert!(rows.iter().all(|row| seen.contains(row)), "step {step}: Spark sees {seen:?}");
        }

        // With no journal, every engine reads the same files.
        lake.run(&["INSERT INTO t VALUES (9, 3)"]).await;
        assert!(!files(&lake, "t").await.contains(&JOURNAL.into()), "step {step}");
        assert_eq!(lake.rows("SELECT * FROM t WHERE id < 9").await, rows, "{sql}, step {step}");
    }
    outcomes
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn an_overwrite_leaves_the_old_rows_or_the_new() {
    let (sql, new) = ("INSERT OVERWRITE t VALUES (3, 1), (4, 3)", ["3|1", "4|3"]);
    for fault in [FAIL, KILL] {
        let [old, new] = stop_at_each_step(fault, sql, &new, fault == KILL).await;
        assert!(old >= 8 && new >= 3, "{fault:?}: {old}, {new}");
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn an_append_or_a_truncation_is_whole_or_absent() {
    let (sql, new) = ("INSERT INTO t VALUES (3, 1), (4, 3)", ["1|1", "2|2", "3|1", "4|3"]);
    for fault in [FAIL, KILL] {
        let [old, _] = stop_at_each_step(fault, sql, &new, false).await;
        assert!(old >= 8, "{fault:?}: {old}");
        let [old, new] = stop_at_each_step(fault, "TRUNCATE TABLE t", &[], false).await;
        assert!(old >= 2 && new >= 2, "{fault:?}: {old}, {new}");
    }
}

const CTAS: &str = "CREATE TABLE IF NOT EXISTS t USING parquet PARTITIONED BY (k) AS \
                    SELECT 1 AS id, 1 AS k UNION ALL SELECT 2, 2";

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_killed_create_table_can_be_run_again() {
    let (lake, proxy) = (Lake::on_s3().await, s3_proxy().await);
    let writer = second_session(&lake, "s3-endpoint", &proxy.url).await;
    for step in 0.. {
        proxy.inject(KILL, step);
        let created = writer.try_rows(CTAS).await.is_ok();
        lakeway::io::settle().await;
        if !proxy.heal().await {
            assert!(created && step >= 8, "{step}");
            break;
        }
        assert_eq!(lake.try_rows("SELECT * FROM t").await.is_ok(), created, "step {step}");
        lake.run(&[CTAS, "MSCK REPAIR TABLE t"]).await;
        assert_eq!(lake.rows("SELECT * FROM t").await, OLD, "step {step}");
        lake.run(&["DROP TABLE t"]).await;
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn losing_the_metastore_loses_no_row() {
    let (lake, proxy) = (Lake::shared().await, Proxy::to(&server("METASTORE")).await);
    let writer = second_session(&lake, "metastore.uris", &proxy.url).await;
    let cut = |calls: &[&str], times| {
        calls.iter().for_each(|call| proxy.inject_into(call, Fault::LoseRequest, times));
    };
    let overwrite = "INSERT OVERWRITE t VALUES (3, 1), (4, 3)";
    for (sql, calls, rows) in [
        (CTAS, &["add_partitions_req", "drop_table"][..], OLD),
        (overwrite, &["lock"], OLD),
        (overwrite, &["add_partitions_req"], OLD),
        (overwrite, &["heartbeat"], OLD),
        (overwrite, &["heartbeat", "drop_partitions_req"], OLD),
        (overwrite, &["drop_partitions_req"], ["3|1", "4|3"]),
    ] {
        cut(calls, usize::MAX);
        writer.refuses(sql, "metastore").await;
        cut(calls, 0);
        lake.run(&["INSERT INTO t SELECT 1, 1 WHERE false"]).await;
        assert_eq!(lake.rows("SELECT * FROM t").await, rows, "{calls:?}");
        assert_eq!(lake.rows("SHOW PARTITIONS t").await.len(), 2, "{calls:?}");
        assert_eq!(files(&lake, "t").await.len(), 2, "{calls:?}");
    }

    proxy.inject_into("add_partitions_req", Fault::LoseReply, 1);
    writer.run(&[RESET]).await;
    assert_eq!(lake.agree("SELECT * FROM t").await, OLD);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn recovery_keeps_what_others_have_written_since() {
    let (lake, proxy) = (Lake::shared().await, Proxy::to(&server("METASTORE")).await);
    let writer = second_session(&lake, "metastore.uris", &proxy.url).await;
    lake.run(&[CREATE, RESET]).await;
    proxy.inject_into("drop_partitions_req", Fault::LoseRequest, usize::MAX);
    let error = writer.refuses("INSERT OVERWRITE t VALUES (3, 1)", "drop_partitions").await;
    assert_eq!(error.kind(), ErrorKind::CommitUnknown);

    lake.spark(&["INSERT INTO t VALUES (5, 2)", "ALTER TABLE t RENAME TO moved"]).await;
    lake.run(&["MSCK REPAIR TABLE moved"]).await;
    assert_eq!(lake.agree("SELECT * FROM moved").await, ["3|1", "5|2"]);
    assert_tidy(&files(&lake, "moved").await);
}

#[tokio::test]
async fn a_failed_query_or_a_held_lock_leaves_the_old_rows() {
    let lake = Lake::embedded().await;
    lake.run(&[CREATE, RESET]).await;
    lake.refuses("INSERT OVERWRITE t SELECT 1 / (2 - id), k FROM t", "zero").await;

    let metastore = lakeway_metastore::open(&lake.properties).unwrap();
    let lock = metastore.lock_table(&name(&lake, "t")).await.unwrap();
    let impatient = second_session(&lake, "metastore.lock-timeout-ms", "20").await;
    let overwrite = "INSERT OVERWRITE t VALUES (3, 1)";
    for sql in [overwrite, "TRUNCATE TABLE t", "DROP TABLE t"] {
        assert_eq!(impatient.refuses(sql, "lock").await.kind(), ErrorKind::Conflict);
    }
    let cancelled = tokio::time::timeout(Duration::from_millis(500), lake.try_rows(overwrite));
    assert!(cancelled.await.is_err());
    lock.release().await;
    lakeway::io::settle().await;
    assert_eq!(lake.rows("SELECT * FROM t").await, OLD);
}

#[tokio::test]
async fn a_damaged_journal_is_reported_with_its_path() {
    let lake = Lake::embedded().await;
    lake.run(&[CREATE, RESET]).await;
    fs::write(folder(&lake, "t").join(JOURNAL), "{").unwrap();
    for sql in ["SELECT * FROM t", RESET] {
        assert_eq!(lake.refuses(sql, JOURNAL).await.kind(), ErrorKind::Corrupt);
    }
}
