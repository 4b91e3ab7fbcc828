//! The hidden folder that a write's files go to first, and the checks on its rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::execution::TaskContext;
use lakeway_core::{Error, Result, ResultExt, io};
use lakeway_formats::{Clock, FileFormat, Partitioner, TextSize, map_leaves};
use lakeway_metastore::TableLock;
use lakeway_storage::{Location, Storage};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::columns::HiveColumn;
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
    folder: Location,
    is_used: AtomicBool,
    turn: Mutex<Option<Turn>>,
    /// The columns that have a `char` or a `varchar` in them.
    sized: Vec<(usize, Vec<Option<TextSize>>)>,
}

impl Staging {
    pub(super) fn new(table: HiveTable) -> Result<Arc<Self>> {
        let id = Uuid::new_v4().to_string();
        let folder = folder(&table, &id)?;
        let sizes = table.definition.columns.all.iter().map(HiveColumn::sizes).enumerate();
        let sized = sizes.filter(|(_, sizes)| sizes.iter().any(Option::is_some)).collect();
        Ok(Arc::new(Self {
            table,
            id,
            folder,
            sized,
            turn: Mutex::default(),
            is_used: AtomicBool::new(false),
        }))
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
        if *self.is_used.get_mut() {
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

impl Partitioner for Staging {
    fn key_types(&self) -> Vec<DataType> {
        let keys = self.table.definition.key_schema.fields();
        keys.iter().map(|key| key.data_type().clone()).collect()
    }

    fn prepare(&self, batch: RecordBatch, context: &TaskContext) -> Result<RecordBatch> {
        let mut columns = batch.columns().to_vec();
        for (position, sizes) in &self.sized {
            let (values, mut sizes) = (&columns[*position], sizes.iter());
            let fitted =
                map_leaves(values, values.data_type(), &mut |leaf, _| match sizes.next() {
                    Some(Some(size)) => size.write(leaf),
                    _ => Ok(Arc::clone(leaf)),
                });
            let name = batch.schema_ref().field(*position).name();
            columns[*position] = fitted.context(|| format!("column `{name}`"))?;
        }
        let definition = &self.table.definition;
        let has_instants = definition.format == FileFormat::Parquet;
        let clock = Clock::of_session(context.session_config().options())?;
        for values in &mut columns[if has_instants { definition.columns.stored_count } else { 0 }..]
        {
            *values = clock.times(values)?;
        }
        Ok(RecordBatch::try_new(batch.schema(), columns)?)
    }

    fn keys(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        Ok(batch.columns()[self.table.definition.columns.stored_count..].to_vec())
    }

    /// One folder serves every partition, since files' names are unique.
    fn folder(&self, _key: &[ScalarValue]) -> Result<Location> {
        self.is_used.store(true, Ordering::Relaxed);
        Ok(self.folder.clone())
    }
}
