//! Iceberg tables, with Spark as the judge.

mod alter;
mod concurrent;
mod deletes;
mod differential;
mod edit;
mod history;
mod many_partitions;
mod peers;
mod procedures;
mod read;
mod scan;
mod write;

use std::path::{Path, PathBuf};

use lakeway_tests::Lake;

/// Properties that make every statement of a table use this write mode.
fn mode(version: u8, mode: &str) -> String {
    let modes = ["delete", "update", "merge"].map(|kind| format!("'write.{kind}.mode'='{mode}'"));
    format!("TBLPROPERTIES ('format-version'='{version}', {})", modes.join(", "))
}

const MODES: [(u8, &str); 4] =
    [(2, "copy-on-write"), (2, "merge-on-read"), (3, "copy-on-write"), (3, "merge-on-read")];

/// The only value that `sql` gives.
async fn value(lake: &Lake, sql: &str) -> String {
    let [only] = lake.rows(sql).await.try_into().unwrap_or_else(|rows| panic!("{sql}: {rows:?}"));
    only
}

/// A count that `EXPLAIN ANALYZE` shows for the last scan in `sql`.
async fn scan_count(lake: &Lake, sql: &str, name: &str) -> usize {
    let plan = value(lake, &format!("EXPLAIN ANALYZE {sql}")).await;
    let rest = plan.rsplit_once(&format!(" {name}=")).map_or("0", |(_, rest)| rest);
    let count = rest.split([',', ']']).next().unwrap();
    count.strip_suffix(" K").map_or_else(
        || count.parse().unwrap(),
        |thousands| (thousands.parse::<f64>().unwrap() * 1e3) as usize,
    )
}

fn folder_of(lake: &Lake, table: &str) -> PathBuf {
    lake.folder.path().join(format!("warehouse/{}.db/{table}", lake.schema))
}

/// Every file under `folder`, in order.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries =
        std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

async fn metadata_file(lake: &Lake, table: &str) -> String {
    value(
        lake,
        &format!("SELECT file FROM {table}.metadata_log_entries ORDER BY file DESC LIMIT 1"),
    )
    .await
}
