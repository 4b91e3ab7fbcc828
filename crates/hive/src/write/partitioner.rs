//! The checks on a write's rows, and their partitions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::execution::TaskContext;
use lakeway_core::{Result, ResultExt, portable};
use lakeway_formats::{Clock, FileFormat, Partitioner, TextSize, map_leaves};
use lakeway_storage::Location;
use serde::{Deserialize, Serialize};

use super::staging::Staging;
use crate::columns::HiveColumn;

/// Sends the files of a write to a Hive table to its staging folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HivePartitioner {
    #[serde(with = "portable")]
    key_schema: SchemaRef,
    stored_count: usize,
    /// Whether the files hold instants, or else what a clock showed.
    has_instants: bool,
    /// The columns that have a `char` or a `varchar` in them.
    sized: Vec<(usize, Vec<Option<TextSize>>)>,
    folder: Location,
    #[serde(skip)]
    is_used: Arc<AtomicBool>,
}

impl HivePartitioner {
    pub(super) fn new(staging: &Staging) -> Self {
        let definition = &staging.table.definition;
        let sizes = definition.columns.all.iter().map(HiveColumn::sizes).enumerate();
        Self {
            key_schema: Arc::clone(&definition.key_schema),
            stored_count: definition.columns.stored_count,
            has_instants: definition.format == FileFormat::Parquet,
            sized: sizes.filter(|(_, sizes)| sizes.iter().any(Option::is_some)).collect(),
            folder: staging.folder.clone(),
            is_used: Arc::clone(&staging.is_used),
        }
    }

    /// A copy for another process. This one still deletes the folder when the write ends.
    #[must_use]
    pub fn lend(&self) -> Self {
        self.is_used.store(true, Ordering::Relaxed);
        self.clone()
    }
}

impl Partitioner for HivePartitioner {
    fn key_types(&self) -> Vec<DataType> {
        self.key_schema.fields().iter().map(|key| key.data_type().clone()).collect()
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
        let clock = Clock::of_session(context.session_config().options())?;
        for values in &mut columns[if self.has_instants { self.stored_count } else { 0 }..] {
            *values = clock.times(values)?;
        }
        Ok(RecordBatch::try_new(batch.schema(), columns)?)
    }

    fn keys(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        Ok(batch.columns()[self.stored_count..].to_vec())
    }

    /// One folder serves every partition, since files' names are unique.
    fn folder(&self, _key: &[ScalarValue]) -> Result<Location> {
        self.is_used.store(true, Ordering::Relaxed);
        Ok(self.folder.clone())
    }
}
