//! The steps that bring staged files into a table, and those that undo or finish a write.
//! Whoever takes any of them holds the table's lock.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use backon::Retryable;
use futures::{StreamExt, TryStreamExt, stream};
use lakeway_core::{Error, Result, ResultExt, TableName};
use lakeway_metastore::{Disposal, TableLock, partition_values};
use lakeway_storage::{FileInfo, Location};

use super::journal::{Entry, Journal, Registration};
use super::plan::Plan;
use super::{CONCURRENT_FOLDERS, RETRIES, may_pass, staging};
use crate::scan::files::list_folder;
use crate::spark;
use crate::table::HiveTable;

const CONCURRENT_MOVES: usize = 16;

pub(super) struct Publication<'a> {
    table: &'a HiveTable,
    journal: Journal,
    /// The folder of each of the journal's entries.
    folders: Vec<Location>,
}

impl<'a> Publication<'a> {
    pub(super) fn new(table: &'a HiveTable, id: &str, plan: Plan) -> Self {
        let TableName { schema, table: name } = table.definition.name.clone();
        let (id, entries) = (id.to_owned(), plan.entries);
        let journal = Journal { id, schema, table: name, committed: false, entries };
        Self { table, journal, folders: plan.folders }
    }

    /// Every step of a write to a table that exists.
    pub(super) async fn run(mut self, lock: &dyn TableLock) -> Result<()> {
        let prepared = async {
            self.move_files().await?;
            self.register_partitions().await?;
            lock.ensure_held().await
        };
        if let Err(cause) = prepared.await {
            return Err(self.undo(cause).await);
        }

        // A request that seems to have failed may still arrive, so from here nothing is undone.
        let unknown = |error| {
            Error::commit_unknown(format!(
                "{error}; the table has either its old rows or its new ones, and other engines may \
                 see both until the next write or MSCK REPAIR TABLE"
            ))
        };
        let only_adds = |e: &Entry| e.removed.is_empty() && e.registration != Registration::Drop;
        if self.journal.entries.iter().all(only_adds) {
            return Journal::delete(self.table).await.map_err(unknown);
        }
        self.journal.committed = true;
        self.journal.store(self.table).await.map_err(unknown)?;
        match self.finish().await.map_err(unknown)? {
            Some(lost) => Err(unknown(Error::conflict(format!("another writer removed {lost}")))),
            None => Ok(()),
        }
    }

    /// Undoes or finishes the write that left a journal behind, if one did.
    pub(super) async fn recover(table: &'a HiveTable) -> Result<()> {
        let Some(journal) = Journal::load(table).await? else { return Ok(()) };
        check_is_abandoned(table, &journal).await?;
        tracing::warn!(table = %table.definition.name, journal.committed, "recovering a write");
        let left = Self { table, folders: journal.folders(table).await?, journal };
        let recovered = async {
            staging::delete(&table.backend.storage, &staging::folder(table, &left.journal.id)?)
                .await;
            if !left.journal.committed {
                return left.roll_back().await;
            }
            // Only `CREATE TABLE ... AS` adds its partitions after it commits.
            if table.definition.record.parameter(super::WRITE_ID) == Some(&left.journal.id) {
                left.register_partitions().await?;
            }
            left.finish().await.map(drop)
        };
        recovered.await.context(|| "recovering an unfinished write")
    }

    /// Stores the journal, then moves the files. It waits for the moves in flight even after a
    /// failure, so that none lands after the undoing.
    pub(super) async fn move_files(&self) -> Result<()> {
        self.journal.store(self.table).await?;
        let staging = staging::folder(self.table, &self.journal.id)?;
        let (storage, failed) = (&self.table.backend.storage, &AtomicBool::new(false));
        let mut moves = Vec::new();
        for to in self.added_files()? {
            let from = staging.join(to.name())?;
            moves.push(async move {
                if failed.load(Ordering::Relaxed) {
                    Ok(())
                } else {
                    storage.rename(&from, &to).await
                }
            });
        }
        let mut outcomes = stream::iter(moves).buffer_unordered(CONCURRENT_MOVES);
        let mut first = Ok(());
        while let Some(outcome) = outcomes.next().await {
            first = first.and(outcome);
            failed.store(first.is_err(), Ordering::Relaxed);
        }
        first
    }

    /// Comes after the files, since other jobs start when a partition appears. They are read back,
    /// as another engine may have added one first, with a folder that these files are not in.
    pub(super) async fn register_partitions(&self) -> Result<()> {
        let new = self.those(Registration::Add);
        let partitions = new
            .iter()
            .map(|(name, folder)| Ok(self.table.new_partition(partition_values(name)?, folder)));
        self.table.add_partitions(partitions.collect::<Result<_>>()?).await?;

        let stored = self.table.partitions(names(&new)).await?;
        for (name, folder) in &new {
            let found = stored.get(name).map(|p| self.table.definition.partition_folder(p));
            if found.transpose()?.as_ref() != Some(folder) {
                let message = format!("the metastore has another partition in place of `{name}`");
                return Err(Error::conflict(message));
            }
        }
        Ok(())
    }

    /// Takes the files out of the table again, and returns the error to report for `cause`.
    pub(super) async fn undo(&self, cause: Error) -> Error {
        match self.roll_back().await {
            Ok(()) => cause,
            Err(error) => Error::new(
                cause.kind(),
                format!(
                    "{cause}; undoing failed too, so other engines may see some of the new rows \
                     until the next write or MSCK REPAIR TABLE: {error}"
                ),
            ),
        }
    }

    async fn roll_back(&self) -> Result<()> {
        self.table.backend.storage.delete(self.added_files()?).await?;
        self.drop_if_empty(Registration::Add).await?;
        // After a lost lock, the journal may be the next writer's.
        match Journal::load(self.table).await? {
            Some(stored) if stored.id == self.journal.id => Journal::delete(self.table).await,
            _ => Ok(()),
        }
    }

    /// Removes the old files. Returns a new file that is missing, and whose folder was left alone.
    async fn finish(&self) -> Result<Option<Location>> {
        let listed = self.list(self.folders.clone()).await?.concat();
        let old = self.journal.surplus(&self.folders, listed.iter())?.into_iter().collect();
        let storage = &self.table.backend.storage;
        if super::skips_trash(&self.table.definition.record) {
            storage.delete(old).await?;
        } else {
            storage.trash(old).await?;
        }
        self.drop_if_empty(Registration::Drop).await?;
        Journal::delete(self.table).await?;
        let listed: HashSet<_> = listed.into_iter().map(|file| file.location).collect();
        Ok(self.added_files()?.into_iter().find(|file| !listed.contains(file)))
    }

    /// Drops these entries' partitions, but for any that another engine has given rows or a folder.
    async fn drop_if_empty(&self, registration: Registration) -> Result<()> {
        let (table, mut empty) = (self.table, self.those(registration));
        let listed = self.list(empty.iter().map(|(_, folder)| folder.clone()).collect()).await?;
        let mut listed = listed.iter();
        empty.retain(|_| listed.next().is_some_and(Vec::is_empty));

        let stored = table.partitions(names(&empty)).await.if_found()?.unwrap_or_default();
        let is_ours = |(name, folder): &&(String, Location)| {
            let found = stored.get(name).map(|p| table.definition.partition_folder(p));
            found.is_some_and(|found| found.is_ok_and(|found| found == *folder))
        };
        let dropped: Vec<_> = empty.iter().filter(is_ours).map(|(name, _)| name.clone()).collect();
        if !dropped.is_empty() {
            let drop = || {
                table.backend.metastore.drop_partitions(
                    &table.definition.name,
                    &dropped,
                    Disposal::Keep,
                )
            };
            drop.retry(RETRIES).when(may_pass).await?;
        }
        // `MSCK REPAIR TABLE` would take a bare folder for a partition.
        for (name, folder) in empty {
            if table.is_usual_folder(&name, &folder) {
                super::folders::remove_bare_folder(&table.backend.storage, &folder).await;
            }
        }
        Ok(())
    }

    async fn list(&self, folders: Vec<Location>) -> Result<Vec<Vec<FileInfo>>> {
        let table = self.table;
        let lists = stream::iter(folders).map(|at| async move { list_folder(table, &at).await });
        lists.buffered(CONCURRENT_FOLDERS).try_collect().await
    }

    /// The names and folders of the partitions that this happens to.
    fn those(&self, registration: Registration) -> Vec<(String, Location)> {
        let entries = self.journal.entries.iter().zip(&self.folders);
        let entries = entries.filter(|(entry, _)| entry.registration == registration);
        entries.map(|(entry, folder)| (entry.partition.clone(), folder.clone())).collect()
    }

    fn added_files(&self) -> Result<Vec<Location>> {
        let entries = self.journal.entries.iter().zip(&self.folders);
        let files: Result<Vec<_>> = entries.map(|(entry, at)| entry.added_files(at)).collect();
        Ok(files?.concat())
    }
}

fn names(partitions: &[(String, Location)]) -> Vec<String> {
    partitions.iter().map(|(name, _)| name.clone()).collect()
}

/// A second table on the same folder has a lock of its own, so its writer may be alive.
async fn check_is_abandoned(table: &HiveTable, journal: &Journal) -> Result<()> {
    let (definition, writer) = (&table.definition, TableName::new(&journal.schema, &journal.table));
    if writer.to_string().eq_ignore_ascii_case(&definition.name.to_string()) {
        return Ok(());
    }
    let other = table.backend.metastore.get_table(&writer).await.if_found()?;
    let folder = other.as_ref().and_then(spark::location).and_then(|at| Location::parse(at).ok());
    if folder.as_ref() == Some(&definition.location) {
        return Err(Error::conflict(format!(
            "table `{writer}` has the same folder, and an unfinished write; if that has died, run \
             MSCK REPAIR TABLE on `{writer}`"
        )));
    }
    Ok(())
}
