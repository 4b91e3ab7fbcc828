//! `CREATE TABLE ... AS`: the table enters the metastore only once its files are in place.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use lakeway_core::{Error, ErrorKind, Result, ResultExt, Rows, TableName, io};
use lakeway_formats::{Commit, WrittenFile};
use lakeway_metastore::{Metastore, Table};
use lakeway_storage::{FileInfo, Location};
use uuid::Uuid;

use super::publish::{Publication, Staged};
use super::staging::{STAGING_PREFIX, Staging};
use crate::table::HiveTable;

/// The parameter by which a writer knows its own table after a lost reply.
pub(crate) const WRITE_ID: &str = "lakeway.write-id";

pub(crate) async fn check_absent(metastore: &dyn Metastore, name: &TableName) -> Result<()> {
    match metastore.get_table(name).await.if_found()? {
        Some(_) => Err(Error::already_exists(format!("table `{name}` already exists"))),
        None => Ok(()),
    }
}

pub(crate) async fn check_folder_is_empty(table: &HiveTable) -> Result<()> {
    let folder = &table.definition.location;
    let is_staged = |file: &FileInfo| {
        file.location.relative_to(folder).is_some_and(|path| path.starts_with(STAGING_PREFIX))
    };
    let files = table.backend.storage.list(folder).await?;
    if files.iter().all(|file| file.size == 0 || is_staged(file)) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "its folder {folder} already has files; remove them, or give another LOCATION"
    )))
}

pub(crate) async fn create_with_rows(table: HiveTable, rows: Rows) -> Result<u64> {
    let new_folder = table.definition.location.local_path().filter(|path| !path.exists());
    let staging = Staging::new(table)?;
    let write = super::write(Arc::clone(&staging), Arc::new(NewTable(Arc::clone(&staging))))?;
    let outcome = Arc::new(write).run(rows.plan, rows.context).await;
    staging.clear().await;
    // After `AlreadyExists`, the folder is the other table's.
    if let (Err(error), Some(folder)) = (&outcome, new_folder)
        && !matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::CommitUnknown)
    {
        io::run_blocking(move || Ok(remove_empty_folders(&folder).is_ok())).await?;
    }
    outcome
}

/// Fails on reaching a file, which it cannot delete.
fn remove_empty_folders(folder: &Path) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_folders(&entry.path())?;
        }
    }
    std::fs::remove_dir(folder)
}

#[derive(Debug)]
struct NewTable(Arc<Staging>);

#[async_trait]
impl Commit for NewTable {
    async fn commit(&self, files: Vec<WrittenFile>) -> Result<()> {
        let table = &self.0.table;
        let (name, metastore) = (&table.definition.name, table.backend.metastore.as_ref());
        let publication = Publication::new(table, &Staged::new(files)?, &[])?;
        // The query may have run for hours, and its files must not stray into another's table.
        check_absent(metastore, name).await?;
        check_folder_is_empty(table).await?;

        let published = async {
            publication.move_files().await?;
            let stored = register(table).await?;
            let completed = async {
                check_not_moved(table, &stored)?;
                publication.register_partitions().await
            };
            let Err(cause) = completed.await else { return Ok(()) };
            Err(match metastore.drop_table(name, false).await {
                Ok(()) => cause,
                Err(error) => Error::commit_unknown(format!(
                    "{cause}; the table may exist without its rows, as dropping it failed: {error}"
                )),
            })
        };
        match published.await {
            Err(error) if error.kind() != ErrorKind::CommitUnknown => {
                Err(publication.undo(error).await)
            }
            outcome => outcome,
        }
    }
}

/// Creates the table, and returns it as the metastore has stored it.
async fn register(table: &HiveTable) -> Result<Table> {
    let metastore = &table.backend.metastore;
    let id = Uuid::new_v4().to_string();
    let mut record = table.definition.record.clone();
    record.parameters.insert(WRITE_ID.into(), id.clone());

    let created = metastore.create_table(record).await;
    match (created, metastore.get_table(&table.definition.name).await) {
        (_, Ok(stored)) if stored.parameter(WRITE_ID) == Some(&id) => Ok(stored),
        (Err(error), _) if error.kind() != ErrorKind::Unreachable => Err(error),
        (_, Ok(_)) => Err(Error::already_exists("another writer has just created it")),
        (Err(error), Err(_)) | (Ok(()), Err(error)) => Err(Error::commit_unknown(format!(
            "{error}; the table may or may not exist, so its files stay in {}",
            table.definition.location
        ))),
    }
}

/// Hive 4 moves a managed table that is not transactional to its external warehouse.
fn check_not_moved(table: &HiveTable, stored: &Table) -> Result<()> {
    let location = stored.storage.location.as_deref().unwrap_or_default();
    if Location::parse(location).is_ok_and(|location| location == table.definition.location) {
        return Ok(());
    }
    Err(Error::unsupported(format!("the metastore moved it to {location}; give it a LOCATION")))
}
