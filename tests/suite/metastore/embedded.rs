//! The embedded metastore's file, and other processes that share it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use lakeway_core::{ErrorKind, Properties, TableName};
use lakeway_metastore::Table;

use super::{Fixture, kind};

/// Set in a copy of this binary that plays the other process of a test.
const CHILD_WAREHOUSE: &str = "LAKEWAY_TEST_CHILD_WAREHOUSE";

fn child_properties() -> Option<Properties> {
    Some(Properties::from([("warehouse", std::env::var(CHILD_WAREHOUSE).ok()?)]))
}

fn spawn_child(test: &str, warehouse: &std::path::Path) -> Child {
    Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &format!("metastore::embedded::{test}"), "--nocapture"])
        .env(CHILD_WAREHOUSE, warehouse)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

#[tokio::test]
async fn a_killed_process_holds_no_lock() {
    let name = TableName::new("default", "t");
    if let Some(properties) = child_properties() {
        let _lock = lakeway_metastore::open(&properties).unwrap().lock_table(&name).await.unwrap();
        println!("holding");
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let f = Fixture::embedded().await;
    let mut child = spawn_child("a_killed_process_holds_no_lock", f.folder.path());
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("holding")));

    let impatient = f.client_with("metastore.lock-timeout-ms", "50");
    assert_eq!(kind(impatient.lock_table(&name).await), ErrorKind::Conflict);
    child.kill().unwrap();
    child.wait().unwrap();
    impatient.lock_table(&name).await.unwrap();
}

#[tokio::test]
async fn processes_share_a_new_warehouse() {
    if let Some(properties) = child_properties() {
        let metastore = lakeway_metastore::open(&properties).unwrap();
        for n in 0..10 {
            let name = TableName::new("default", format!("t{}_{n}", std::process::id()));
            metastore.create_table(Table::new(&name)).await.unwrap();
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let children = [(); 4].map(|()| spawn_child("processes_share_a_new_warehouse", folder.path()));
    for child in children {
        assert!(child.wait_with_output().unwrap().status.success());
    }
    let properties = Properties::from([("warehouse", folder.path().to_str().unwrap())]);
    let metastore = lakeway_metastore::open(&properties).unwrap();
    assert_eq!(metastore.list_tables("default").await.unwrap().len(), 40);
}

#[tokio::test]
async fn a_newer_or_damaged_file_is_refused() {
    /// Where SQLite's header has the low byte of `user_version`.
    const VERSION_OFFSET: usize = 63;
    let f = Fixture::embedded().await;
    f.metastore.close().await;
    let file = f.folder.path().join(".metastore/metastore.sqlite");
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[VERSION_OFFSET] += 1;
    std::fs::write(&file, bytes).unwrap();
    let error = f.metastore.list_databases().await.unwrap_err();
    assert!(error.to_string().contains("format version 2"), "{error}");

    std::fs::write(&file, "not a database, though long enough to be taken for one").unwrap();
    assert_eq!(kind(f.metastore.list_databases().await), ErrorKind::Corrupt);
}
