//! The hidden folder that a write's files go to first.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::execution::TaskContext;
use lakeway_core::{Error, Result, io};
use lakeway_formats::Clock;
use lakeway_metastore::TableLock;
use lakeway_storage::{Location, Storage};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::table::HiveTable;

/// Hive, Spark and Trino all skip a folder whose name starts with a dot.
pub(super) const STAGING_PREFIX: &str = ".lakeway-staging-";

/// What a write commits with.
#[derive(Debug)]
pub(super) struct Turn {
    pub(super) lock: Box<dyn TableLock>,
    /// Of the session that runs it.
    pub(super) clock: Clock,
}

/// Dropping it deletes the folder, in the background.
#[derive(Debug)]
pub(super) struct Staging {
    pub(super) table: HiveTable,
    /// Of the write.
    pub(super) id: String,
    pub(super) folder: Location,
    pub(super) is_used: Arc<AtomicBool>,
    turn: Mutex<Option<Turn>>,
}

impl Staging {
    pub(super) fn new(table: HiveTable) -> Result<Arc<Self>> {
        let id = Uuid::new_v4().to_string();
        let folder = folder(&table, &id)?;
        Ok(Arc::new(Self { table, id, folder, turn: Mutex::default(), is_used: Arc::default() }))
    }

    /// Waits for the table's lock, and keeps it for [`take_turn`](Self::take_turn).
    pub(super) async fn await_turn(&self, context: &TaskContext) -> Result<()> {
        let clock = Clock::of_session(context.session_config().options())?;
        let lock = self.table.backend.metastore.lock_table(&self.table.definition.name).await?;
        *self.turn.lock() = Some(Turn { lock, clock });
        Ok(())
    }

    pub(super) fn take_turn(&self) -> Result<Turn> {
        self.turn.lock().take().ok_or_else(|| Error::failed("a commit lacks its table's lock"))
    }

    pub(super) async fn clear(&self) {
        if self.is_used.swap(false, Ordering::Relaxed) {
            delete(&self.table.backend.storage, &self.folder).await;
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if self.is_used.load(Ordering::Relaxed) {
            let (storage, folder) = (Arc::clone(&self.table.backend.storage), self.folder.clone());
            io::spawn_to_end(async move { delete(&storage, &folder).await }).ok();
        }
    }
}

pub(super) fn folder(table: &HiveTable, id: &str) -> Result<Location> {
    table.definition.location.join(&format!("{STAGING_PREFIX}{id}"))
}

pub(super) async fn delete(storage: &Storage, folder: &Location) {
    if let Err(error) = storage.delete_folder(folder).await {
        tracing::warn!(%error, "a staging folder was left behind");
    }
}
