//! Writing and altering Hive tables, with Spark as the judge.

mod drop;
mod faults;
mod formats;
mod partitions;
mod rows;
mod tables;
mod views;

use std::path::PathBuf;
use std::sync::Arc;

use lakeway::hive::HiveCatalog;
use lakeway::{Catalog, TableName, TableSpec};
use lakeway_storage::{Location, Storage};
use lakeway_tests::Lake;

fn catalog(lake: &Lake) -> Arc<dyn Catalog> {
    Arc::new(HiveCatalog::open(&lake.properties).unwrap())
}

fn name(lake: &Lake, table: &str) -> TableName {
    TableName::new(&lake.schema, table)
}

async fn spec(lake: &Lake, table: &str) -> TableSpec {
    catalog(lake).describe_table(&name(lake, table)).await.unwrap()
}

/// Where a managed table is on this machine.
fn folder(lake: &Lake, table: &str) -> PathBuf {
    lake.folder.path().join(format!("warehouse/{}.db/{table}", lake.schema))
}

/// The paths of the files in a managed table's usual folder, hidden ones included.
async fn files(lake: &Lake, table: &str) -> Vec<String> {
    let warehouse = Location::parse(lake.properties.get("warehouse").unwrap()).unwrap();
    let folder = warehouse.join(&format!("{}.db/{table}", lake.schema)).unwrap();
    let listed = Storage::new(&lake.properties).unwrap().list(&folder).await.unwrap();
    let listed = listed.iter().filter(|file| file.size > 0);
    listed.map(|file| file.location.relative_to(&folder).unwrap()).collect()
}

#[track_caller]
fn assert_tidy(files: &[String]) {
    assert!(!files.iter().any(|path| path.starts_with(".lakeway")), "{files:?}");
}
