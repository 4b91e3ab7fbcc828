//! The file that says what a write is doing to a table's folders, for as long as it is at it.
//!
//! Files cannot be added and removed in one step. With the journal, a reader can tell which of them
//! count, and the next writer can undo or finish the work of one that was killed.

use std::collections::{HashMap, HashSet};

use lakeway_core::{Error, ErrorKind, Result, ResultExt};
use lakeway_storage::{FileInfo, Location, storage_error};
use object_store::ObjectStoreExt;
use serde::{Deserialize, Serialize};

use super::WRITE_ID;
use crate::scan::files::Selected;
use crate::table::HiveTable;

/// In the table's folder. There is one at most, since its writer holds the table's lock.
pub(super) const JOURNAL: &str = ".lakeway-journal";

const MAX_LISTINGS: usize = 6;

/// It names no folder, so it stays true when the table moves, and cannot reach outside the table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Journal {
    /// The write's id, which names its staging folder.
    pub(super) id: String,
    pub(super) schema: String,
    pub(super) table: String,
    /// Whether the added files count, in place of the removed ones.
    pub(super) committed: bool,
    pub(super) entries: Vec<Entry>,
}

/// What happens in one folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Entry {
    /// The partition's name; empty for an unpartitioned table.
    pub(super) partition: String,
    pub(super) registration: Registration,
    /// Names that no other file has ever had.
    pub(super) added: Vec<String>,
    pub(super) removed: Vec<OldFile>,
}

/// What happens to a partition in the metastore.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Registration {
    Keep,
    Add,
    Drop,
}

/// Hive uses a name again and again, so the name alone does not identify a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct OldFile {
    pub(super) path: String,
    pub(super) size: u64,
    pub(super) version: Option<String>,
}

impl Journal {
    pub(super) async fn load(table: &HiveTable) -> Result<Option<Self>> {
        let file = table.definition.location.join(JOURNAL)?;
        let store = table.backend.storage.store(&file)?;
        let content = match async { store.get(file.path()).await?.bytes().await }.await {
            Ok(content) => content,
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            Err(error) => return Err(storage_error(&file, error)),
        };
        let mut journal: Self = serde_json::from_slice(&content)
            .map_err(|error| Error::corrupt(format!("{file} is damaged: {error}")))?;
        // `CREATE TABLE ... AS` commits by creating the table.
        journal.committed |= table.definition.record.parameter(WRITE_ID) == Some(&journal.id);
        Ok(Some(journal))
    }

    pub(super) async fn store(&self, table: &HiveTable) -> Result<()> {
        let content = serde_json::to_vec(self).map_err(Error::failed)?;
        table.backend.storage.write(&table.definition.location.join(JOURNAL)?, content).await
    }

    pub(super) async fn delete(table: &HiveTable) -> Result<()> {
        table.backend.storage.delete(vec![table.definition.location.join(JOURNAL)?]).await
    }

    /// The folder of each entry.
    pub(super) async fn folders(&self, table: &HiveTable) -> Result<Vec<Location>> {
        let names = self.entries.iter().filter(|entry| entry.registration != Registration::Add);
        let stored = table.partitions(names.map(|entry| entry.partition.clone()));
        let stored = stored.await.if_found()?.unwrap_or_default();
        let folder = |entry: &Entry| match stored.get(&entry.partition) {
            Some(partition) => table.definition.partition_folder(partition),
            None => table.usual_folder(&entry.partition),
        };
        self.entries.iter().map(folder).collect()
    }

    /// Those of the `listed` files that are no part of the table.
    pub(super) fn surplus<'a>(
        &self,
        folders: &[Location],
        listed: impl Iterator<Item = &'a FileInfo>,
    ) -> Result<HashSet<Location>> {
        let listed: HashMap<_, _> = listed.map(|file| (&file.location, file)).collect();
        let mut surplus = HashSet::new();
        for (entry, folder) in self.entries.iter().zip(folders) {
            let added = entry.added_files(folder)?;
            if !self.committed {
                surplus.extend(added);
            } else if added.iter().all(|file| listed.contains_key(file)) {
                // Someone who tidied up by hand may have chosen the old files; then they stay.
                for old in &entry.removed {
                    let location = folder.join(&old.path)?;
                    let found = listed.get(&location).map(|file| (file.size, &file.version));
                    if found == Some((old.size, &old.version)) {
                        surplus.insert(location);
                    }
                }
            }
        }
        Ok(surplus)
    }
}

impl Entry {
    pub(super) fn added_files(&self, folder: &Location) -> Result<Vec<Location>> {
        self.added.iter().map(|name| folder.join(name)).collect()
    }
}

/// The files that `list` finds, but for those that an unfinished write has yet to add or remove.
pub(crate) async fn committed_files<F>(table: &HiveTable, list: impl Fn() -> F) -> Result<Selected>
where
    F: Future<Output = Result<Selected>>,
{
    let mut before = None;
    for _ in 0..MAX_LISTINGS {
        let mut selected = list().await?;
        let files = &mut selected.files;
        let location = &table.definition.location;
        let after = match Journal::load(table).await {
            // A table can be one file, or have all its partitions away from a folder that is closed.
            Err(_) if files.iter().any(|file| file.file.location == *location) => None,
            Err(error) if matches!(error.kind(), ErrorKind::Denied | ErrorKind::Unsupported) => {
                None
            }
            journal => journal?,
        };
        // A listing that a commit has overtaken may lack some of the new files.
        if after != before && after.as_ref().is_none_or(|journal| journal.committed) {
            before = after;
            continue;
        }
        if let Some(journal) = after {
            let folders = journal.folders(table).await?;
            let surplus = journal.surplus(&folders, files.iter().map(|file| &file.file))?;
            files.retain(|file| !surplus.contains(&file.file.location));
        }
        return Ok(selected);
    }
    Err(Error::conflict("it was overwritten each time that its files were listed; try again"))
}
