//! `CREATE TABLE ... AS`: the table enters the metastore only once its files are in place.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::execution::TaskContext;
use lakeway_core::{Error, ErrorKind, Result, ResultExt, Rows, TableName, io};
use lakeway_formats::{Commit, WrittenFile};
use lakeway_metastore::{Metastore, Table, TableLock};
use lakeway_storage::Location;

use super::folders::remove_empty_folders;
use super::journal::{JOURNAL, Journal};
use super::plan::{Plan, staged};
use super::publish::Publication;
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

/// Files that a killed `CREATE TABLE ... AS` has left are removed; any others are an error.
pub(crate) async fn check_folder_is_free(table: &HiveTable) -> Result<()> {
    if is_folder_empty(table).await? {
        return Ok(());
    }
    table.backend.locked(&table.definition.name, claim_folder(table)).await
}

/// The caller holds the lock on the table's name.
async fn claim_folder(table: &HiveTable) -> Result<()> {
    check_absent(table.backend.metastore.as_ref(), &table.definition.name).await?;
    Publication::recover(table).await?;
    if is_folder_empty(table).await? {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "its folder {} already has files; remove them, or give another LOCATION",
        table.definition.location
    )))
}

async fn is_folder_empty(table: &HiveTable) -> Result<bool> {
    let folder = &table.definition.location;
    Ok(table.backend.storage.list(folder).await?.iter().all(|file| {
        let path = file.location.relative_to(folder).unwrap_or_default();
        path.starts_with(STAGING_PREFIX) || (file.size == 0 && path != JOURNAL)
    }))
}

pub(crate) async fn create_with_rows(table: HiveTable, rows: Rows) -> Result<u64> {
    let new_folder = table.definition.location.local_path().filter(|path| !path.exists());
    let staging = Staging::new(table)?;
    let write = super::write(&staging, Arc::new(NewTable(Arc::clone(&staging))))?;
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

#[derive(Debug)]
struct NewTable(Arc<Staging>);

#[async_trait]
impl Commit for NewTable {
    async fn prepare(&self, context: &TaskContext) -> Result<()> {
        self.0.await_turn(context).await
    }

    async fn commit(&self, files: Vec<WrittenFile>) -> Result<()> {
        let lock = self.0.take_turn()?.lock;
        let published = Box::pin(publish(&self.0, &files, lock.as_ref()));
        let outcome = super::observed(&self.0.table, published).await;
        lock.release().await;
        outcome
    }
}

async fn publish(staging: &Staging, files: &[WrittenFile], lock: &dyn TableLock) -> Result<()> {
    let table = &staging.table;
    let (name, metastore) = (&table.definition.name, table.backend.metastore.as_ref());
    // The query may have run for hours, and its files must not stray into another's table.
    claim_folder(table).await?;
    let plan = Plan::for_new_table(table, staged(files)?)?;
    let publication = Publication::new(table, &staging.id, plan);

    let published = async {
        publication.move_files().await?;
        lock.ensure_held().await?;
        let stored = register(table, &staging.id).await?;
        let completed = async {
            check_not_moved(table, &stored)?;
            publication.register_partitions().await
        };
        let Err(cause) = completed.await else { return Ok(()) };
        Err(match metastore.drop_table(name, false).await {
            Ok(()) => cause,
            Err(error) => Error::commit_unknown(format!(
                "{cause}; the table may lack its rows until MSCK REPAIR TABLE, as dropping it \
                 failed: {error}"
            )),
        })
    };
    match published.await {
        Err(error) if error.kind() == ErrorKind::CommitUnknown => Err(error),
        Err(error) => Err(publication.undo(error).await),
        Ok(()) => {
            if let Err(error) = Journal::delete(table).await {
                tracing::warn!(%error, "a finished write's journal was left behind");
            }
            Ok(())
        }
    }
}

/// Creates the table, and returns it as the metastore has stored it.
async fn register(table: &HiveTable, id: &str) -> Result<Table> {
    let metastore = &table.backend.metastore;
    let mut record = table.definition.record.clone();
    record.parameters.insert(WRITE_ID.into(), id.to_owned());

    let created = metastore.create_table(record).await;
    match (created, metastore.get_table(&table.definition.name).await) {
        (_, Ok(stored)) if stored.parameter(WRITE_ID) == Some(id) => Ok(stored),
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
