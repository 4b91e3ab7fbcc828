//! Six Lakeway processes and two Spark sessions commit to one table at once.

use std::time::Duration;

use futures::future::{join, join_all};
use tokio::sync::watch;

use super::process::Process;
use super::{Backend, in_spark, on_each};

const SPARK_COMMITS: usize = 3;

/// Made back to back. Later ones leave gaps, or the slower Spark would never get a turn.
const EAGER_COMMITS: usize = 3;

// Spark's own commit to a `hadoop` catalog is atomic only on HDFS.
on_each!(with_spark: hive => Hive, postgres => Postgres, mysql => MySql, sqlite => Sqlite, rest => Rest, hdfs => Hdfs);
on_each!(without_spark: folder => Folder, s3 => S3);

async fn with_spark(backend: Backend) {
    every_row_is_there_once(backend, 2).await;
}

async fn without_spark(backend: Backend) {
    every_row_is_there_once(backend, 0).await;
}

async fn every_row_is_there_once(backend: Backend, sparks: usize) {
    let lake = &backend.lake().await;
    lake.run(&[
        "CREATE TABLE t (writer INT, n INT) TBLPROPERTIES ('commit.retry.num-retries'='200', \
                'commit.retry.max-wait-ms'='1000')",
    ])
    .await;
    let insert = |writer, n| format!("INSERT INTO t VALUES ({writer}, {n})");
    let (is_spark_done, spark_done) = watch::channel(false);
    let spark = |writer| async move {
        let statements: Vec<_> = (0..SPARK_COMMITS).map(|n| insert(writer, n)).collect();
        in_spark(lake, &statements.iter().map(String::as_str).collect::<Vec<_>>()).await;
        SPARK_COMMITS
    };
    let lakeway = |writer: usize| {
        let mut spark_done = spark_done.clone();
        async move {
            let (mut process, mut n) = (Process::start(lake), 0);
            loop {
                process.run(&insert(writer, n)).await.unwrap();
                n += 1;
                let gap = Duration::from_millis(1500 + 170 * writer as u64);
                if n >= EAGER_COMMITS
                    && tokio::time::timeout(gap, spark_done.wait_for(|done| *done)).await.is_ok()
                {
                    return n;
                }
            }
        }
    };
    let all_sparks = async {
        let commits = join_all((0..sparks).map(spark)).await;
        is_spark_done.send_replace(true);
        commits
    };
    let commits = join(all_sparks, join_all((sparks..8).map(lakeway))).await;

    let commits = commits.0.into_iter().chain(commits.1).enumerate();
    let mut acknowledged: Vec<_> = commits
        .flat_map(|(writer, count)| (0..count).map(move |n| format!("{writer}|{n}")))
        .collect();
    acknowledged.sort();
    assert_eq!(lake.rows("SELECT * FROM t").await, acknowledged);
    assert_eq!(in_spark(lake, &["SELECT * FROM t"]).await, acknowledged);
}
