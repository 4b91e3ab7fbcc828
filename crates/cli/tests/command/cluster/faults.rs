//! Processes that die, and statements that are given up.

use std::path::Path;

use lakeway::ErrorKind;
use lakeway_tests::Lake;

use super::{Nodes, eventually};

const ROWS: usize = 800_000;
const CHECK: &str = "SELECT count(*), count(DISTINCT id), min(id), max(id) FROM target";

/// How many files beneath `folder` are data, finished or not.
fn data_files(folder: &Path) -> usize {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let count = |entry: std::fs::DirEntry| match entry.path().is_dir() {
        true => data_files(&entry.path()),
        false => usize::from(entry.file_name().to_string_lossy().starts_with("part-")),
    };
    entries.map(count).sum()
}

/// Kills the `victims` once an `INSERT` of many tasks has written some files.
async fn insert_while_killing(format: &str, victims: &[usize]) -> (Lake, lakeway::Result<()>) {
    let (mut nodes, local) = (Nodes::start().await, Lake::embedded().await);
    local
        .run(&[
            &format!("CREATE TABLE source USING iceberg PARTITIONED BY (p) AS SELECT value AS id, value % 16 AS p FROM range({ROWS})"),
            &format!("CREATE TABLE target (id bigint, s string) {format}"),
        ])
        .await;
    let remote = nodes.beside(&local).await;
    remote.run(&["SET datafusion.execution.target_partitions = 16"]).await;
    let before = data_files(local.folder.path());
    let insert =
        remote.try_rows("INSERT INTO target SELECT id, md5(CAST(id AS string)) FROM source");
    let kill = async {
        let written = || data_files(local.folder.path()) - before;
        eventually("some files", async || (written() >= 4).then_some(())).await;
        victims.iter().for_each(|&victim| nodes.processes[victim].kill().unwrap());
        assert!(written() < 16, "the write was over before the kill");
    };
    let (outcome, ()) = tokio::join!(insert, kill);
    (local, outcome.map(drop))
}

#[tokio::test(flavor = "multi_thread")]
async fn the_other_executor_writes_every_row_once() {
    let run = async |format| {
        let (lake, outcome) = insert_while_killing(format, &[1]).await;
        outcome.unwrap();
        assert_eq!(lake.rows(CHECK).await, [format!("{ROWS}|{ROWS}|0|{}", ROWS - 1)]);
    };
    tokio::join!(run("USING iceberg"), run("STORED AS PARQUET"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_loses_the_cluster_changes_nothing() {
    let run = async |format, victims| {
        let (lake, outcome) = insert_while_killing(format, victims).await;
        assert!(outcome.unwrap_err().to_string().contains("scheduler df://127.0.0.1"));
        assert_eq!(lake.rows(CHECK).await, ["0|0|NULL|NULL"]);
    };
    tokio::join!(run("USING iceberg", &[1, 2]), run("STORED AS PARQUET", &[0]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dropped_query_frees_the_cluster() {
    let (nodes, lake) = (Nodes::logging("info").await, Lake::embedded().await);
    nodes.join(&lake).await;
    lake.run(&["CREATE TABLE t USING iceberg PARTITIONED BY (p) AS SELECT value AS id, value % 4 AS p FROM range(8000)"]).await;
    let endless = lake.rows("SELECT sum(a.id + b.id + c.id) FROM t a, t b, t c");
    // Each executor logs the start of a task of the join, which takes all its cores.
    let is_joining = async || (nodes.logs().matches("/3.0/").count() >= 2).then_some(());
    tokio::select! {
        _ = endless => panic!("it ended"),
        () = eventually("the join", is_joining) => {}
    }
    assert_eq!(lake.rows("SELECT sum(p) FROM t").await, ["12000"]);
}

#[tokio::test]
async fn a_cluster_that_is_gone_is_unreachable() {
    let (mut nodes, lake) = (Nodes::start().await, Lake::embedded().await);
    nodes.join(&lake).await;
    lake.run(&["CREATE TABLE t AS SELECT 1 AS a"]).await;
    nodes.processes[0].kill().unwrap();
    nodes.processes[0].wait().unwrap();
    assert_eq!(lake.refuses("SELECT a FROM t", &nodes.url).await.kind(), ErrorKind::Unreachable);
}
