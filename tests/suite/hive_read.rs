//! Reading Hive tables, with Spark as the writer and the judge.

mod codecs;
mod damage;
mod evolution;
mod iceberg;
mod partitions;
mod refusals;
mod round_trips;
mod text;
mod types;

use std::fs;
use std::path::PathBuf;

use lakeway_tests::{Lake, spark};

/// Where a managed table is on this machine.
pub(crate) fn folder(lake: &Lake, table: &str) -> PathBuf {
    lake.folder.path().join(format!("warehouse/{}.db/{table}", lake.schema))
}

/// Puts a file at `path` in a managed table's folder.
pub(crate) fn put(lake: &Lake, table: &str, path: &str, content: impl AsRef<[u8]>) {
    let file = folder(lake, table).join(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, content).unwrap();
}

/// The visible files directly in a managed table's folder.
fn data_files(lake: &Lake, table: &str) -> Vec<PathBuf> {
    let entries = folder(lake, table).read_dir().unwrap().map(|entry| entry.unwrap());
    let visible = entries.filter(|e| !e.file_name().to_string_lossy().starts_with(['.', '_']));
    visible.map(|entry| entry.path()).collect()
}

/// Compares many tables with Spark, and reports every difference at the end.
#[derive(Default)]
struct Comparisons(Vec<String>);

impl Comparisons {
    /// Spark runs `setup`, then both run `query`, which must have rows.
    async fn check(&mut self, lake: &Lake, label: &str, setup: &[&str], query: &str) {
        let schema = format!("USE {}", lake.schema);
        let theirs = spark::try_run(&[&[schema.as_str()], setup, &[query]].concat()).await;
        let difference = match (lake.try_rows(query).await, theirs) {
            (_, Err(error)) => format!("Spark failed: {error}"),
            (Err(error), _) => error.to_string(),
            (Ok(ours), Ok(theirs)) if ours == theirs && !ours.is_empty() => return,
            (Ok(ours), Ok(theirs)) => {
                let only = |one: &[String], other: &[String]| -> Vec<String> {
                    let alone = one.iter().filter(|row| other.binary_search(row).is_err());
                    alone.take(8).cloned().collect()
                };
                let (here, there) = (only(&ours, &theirs), only(&theirs, &ours));
                format!("{} rows, {here:?};\n  Spark has {}, {there:?}", ours.len(), theirs.len())
            }
        };
        self.0.push(format!("{label}: {difference:.2500}"));
    }

    #[track_caller]
    fn finish(self) {
        assert!(self.0.is_empty(), "\n{}", self.0.join("\n"));
    }
}
