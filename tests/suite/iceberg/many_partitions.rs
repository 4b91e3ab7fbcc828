//! Writes to more partitions than a task may keep files open for.

use std::sync::Arc;

use lakeway::datafusion::execution::SessionStateBuilder;
use lakeway::datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use lakeway::datafusion::execution::runtime_env::RuntimeEnvBuilder;
use lakeway::datafusion::prelude::SessionContext;
use lakeway_tests::Lake;

use super::value;

/// With an empty table `t`.
async fn lake_with(runtime: RuntimeEnvBuilder) -> Lake {
    let mut lake = Lake::embedded().await;
    let state = SessionStateBuilder::new_from_existing(lake.ctx.state())
        .with_runtime_env(Arc::new(runtime.build().unwrap()));
    lake.ctx = SessionContext::new_with_state(state.build());
    lake.run(&["CREATE TABLE t (id bigint, p bigint, s string) PARTITIONED BY (p)"]).await;
    lake
}

fn memory(megabytes: usize) -> RuntimeEnvBuilder {
    RuntimeEnvBuilder::new().with_memory_limit(megabytes << 20, 1.0)
}

/// Some 25 MB from two tasks.
fn insert(partition: &str) -> String {
    let half = |from, to| {
        format!("SELECT value, {partition}, lpad(value::text, 100, 'x') FROM range({from}, {to})")
    };
    format!("INSERT INTO t {} UNION ALL {}", half(0, 100_000), half(100_000, 200_000))
}

/// Checks every row, and counts the files.
async fn files_after_insert(lake: &Lake, partition: &str) -> usize {
    lake.run(&["SET datafusion.execution.target_partitions=1", &insert(partition)]).await;
    let is_right =
        format!("p = {} AND s = lpad(id::text, 100, 'x')", partition.replace("value", "id"));
    let counts = format!("SELECT count(*), count(DISTINCT id) FILTER (WHERE {is_right}) FROM t");
    lake.run(&["SET datafusion.runtime.memory_limit=1G"]).await;
    assert_eq!(lake.rows(&counts).await, ["200000|200000"]);
    value(lake, "SELECT count(*) FROM t.files").await.parse().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn thousands_of_partitions_get_one_file_each() {
    assert_eq!(files_after_insert(&lake_with(memory(96)).await, "value % 2000").await, 2000);
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_beyond_the_memory_pool_wait_on_disk() {
    assert_eq!(files_after_insert(&lake_with(memory(4)).await, "value % 100").await, 100);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_partition_with_most_rows_is_written_by_every_task() {
    let skewed = "CASE WHEN value % 2 = 0 THEN 0 ELSE value % 100 END";
    assert_eq!(files_after_insert(&lake_with(memory(96)).await, skewed).await, 2 + 50);
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_beyond_the_room_for_temporary_files_make_more_files() {
    let lake = lake_with(memory(2).with_max_temp_directory_size(16 << 20)).await;
    let files = files_after_insert(&lake, "value % 20").await;
    assert!((21..100).contains(&files), "{files}");
}

#[tokio::test(flavor = "multi_thread")]
async fn without_temporary_files_rows_must_fit_in_memory() {
    let no_disk = || DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
    let lake = lake_with(memory(4).with_disk_manager_builder(no_disk())).await;
    lake.refuses(&insert("value % 100"), "allocation failed for rows that wait").await;
    assert_eq!(lake.rows("SELECT count(*) FROM t").await, ["0"]);
    let lake = lake_with(memory(96).with_disk_manager_builder(no_disk())).await;
    assert_eq!(files_after_insert(&lake, "value % 100").await, 100);
}
