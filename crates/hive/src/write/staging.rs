//! The hidden folder that a write's files go to first, and the checks on its rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use lakeway_core::{Error, Result, io};
use lakeway_formats::Partitioner;
use lakeway_metastore::TableLock;
use lakeway_storage::{Location, Storage};
use uuid::Uuid;

use crate::table::HiveTable;

/// Hive, Spark and Trino all skip a folder whose name starts with a dot.
pub(super) const STAGING_PREFIX: &str = ".lakeway-staging-";

/// Dropping it deletes the folder, in the background.
#[derive(Debug)]
pub(super) struct Staging {
    pub(super) table: HiveTable,
    /// Of the write.
    pub(super) id: String,
    folder: Location,
    is_used: AtomicBool,
}

impl Staging {
    pub(super) fn new(table: HiveTable) -> Result<Arc<Self>> {
        let id = Uuid::new_v4().to_string();
        let folder = folder(&table, &id)?;
        Ok(Arc::new(Self { table, id, folder, is_used: AtomicBool::new(false) }))
    }

    pub(super) async fn take_lock(&self) -> Result<Box<dyn TableLock>> {
        self.table.backend.metastore.lock_table(&self.table.definition.name).await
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

    fn keys(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let columns = &self.table.definition.columns;
        for (column, values) in columns.all.iter().zip(batch.columns()) {
            if let (Some(limit), Some(texts)) = (column.max_length(), values.as_string_view_opt())
                && texts.iter().flatten().any(|t| t.len() > limit && t.chars().count() > limit)
            {
                let name = &column.spec.name;
                let message = format!("column `{name}`: a value is too long for varchar({limit})");
                return Err(Error::invalid(message));
            }
        }
        Ok(batch.columns()[columns.stored_count..].to_vec())
    }

    /// One folder serves every partition, since files' names are unique.
    fn folder(&self, _key: &[ScalarValue]) -> Result<Location> {
        self.is_used.store(true, Ordering::Relaxed);
        Ok(self.folder.clone())
    }
}
