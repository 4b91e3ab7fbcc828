//! `INSERT INTO`, `INSERT OVERWRITE` and `TRUNCATE`, on a table that exists.

use std::sync::Arc;

use async_trait::async_trait;
use backon::Retryable;
use datafusion::execution::TaskContext;
use lakeway_core::{Error, Overwrite, PartitionValues, Result, ResultExt, io};
use lakeway_formats::{Clock, Commit, Write, WrittenFile};
use lakeway_metastore::TableLock;
use uuid::Uuid;

use super::plan::{Plan, Replaced, Staged, staged};
use super::publish::Publication;
use super::staging::{Staging, Turn};
use super::{RETRIES, may_pass};
use crate::selection::Selection;
use crate::table::HiveTable;
use crate::{spark, statistics};

/// The write that appends rows, or with `overwrite`, replaces some.
pub(crate) fn insert(table: HiveTable, overwrite: Option<&Overwrite>) -> Result<Write> {
    // What is wrong with the statement is said before its query runs.
    Replaced::by(&table.definition, overwrite, Clock::default())?;
    let staging = Staging::new(table)?;
    let commit = Insert { staging: Arc::clone(&staging), overwrite: overwrite.cloned() };
    super::write(&staging, Arc::new(commit))
}

pub(crate) async fn truncate(table: &HiveTable, partition: &PartitionValues) -> Result<()> {
    if !table.definition.record.owns_files() {
        return Err(Error::invalid("it is external, so it cannot be truncated"));
    }
    let replaced = Replaced::Truncated(Selection::new(&table.definition, partition)?);
    let lock = table.backend.metastore.lock_table(&table.definition.name).await?;
    let (table, id) = (table.clone(), Uuid::new_v4().to_string());
    io::run_to_end(async move { publish(&table, &id, Staged::new(), &replaced, lock).await }).await
}

#[derive(Debug)]
struct Insert {
    staging: Arc<Staging>,
    overwrite: Option<Overwrite>,
}

#[async_trait]
impl Commit for Insert {
    async fn prepare(&self, context: &TaskContext) -> Result<()> {
        self.staging.await_turn(context).await
    }

    async fn commit(&self, files: Vec<WrittenFile>) -> Result<()> {
        let Self { staging, overwrite } = self;
        let published = async {
            let Turn { lock, clock } = staging.take_turn()?;
            let replaced = Replaced::by(&staging.table.definition, overwrite.as_ref(), clock)?;
            publish(&staging.table, &staging.id, staged(&files)?, &replaced, lock).await
        };
        let outcome = published.await;
        staging.clear().await;
        outcome
    }
}

async fn publish(
    planned: &HiveTable,
    id: &str,
    staged: Staged,
    replaced: &Replaced,
    lock: Box<dyn TableLock>,
) -> Result<()> {
    let published = async {
        let table = reload(planned).await?;
        Publication::recover(&table).await?;
        if !staged.is_empty() {
            super::check_writable(&table.definition)?;
        }
        let plan = Plan::new(&table, staged, replaced).await?;
        if plan.entries.is_empty() {
            return Ok(());
        }
        // Engines that take no lock can collide with these changes in the metastore's database.
        (|| update_records(&table, &plan)).retry(RETRIES).when(may_pass).await?;
        Publication::new(&table, id, plan).run(lock.as_ref()).await
    };
    let outcome = super::observed(planned, Box::pin(published)).await;
    lock.release().await;
    outcome
}

/// The table as it is now, if the files still fit it.
async fn reload(table: &HiveTable) -> Result<HiveTable> {
    let planned = &table.definition;
    let record = table.backend.metastore.get_table(&planned.name).await.if_found()?;
    let current = match record {
        Some(record) => Some(table.backend.table(record).await?.definition),
        None => None,
    };
    let current = current.filter(|current| {
        let (now, then) = (&current.record, &planned.record);
        now.create_time == then.create_time
            && now.storage.input_format == then.storage.input_format
            && now.storage.serde == then.storage.serde
            && current.format == planned.format
            && current.location == planned.location
            && current.schema == planned.schema
            && current.key_schema == planned.key_schema
    });
    let definition = current.ok_or_else(|| {
        Error::conflict("it was dropped or altered during the write, so no row has changed")
    })?;
    Ok(HiveTable { definition, ..table.clone() })
}

/// Hive answers `count(*)` from statistics. They go before the rows change, so are never wrong.
/// A partition also gets the columns that were added to the table since it was made.
async fn update_records(table: &HiveTable, plan: &Plan) -> Result<()> {
    let record = &table.definition.record;
    let columns = &record.storage.columns;
    let mut partitions = plan.partitions.clone();
    partitions.retain_mut(|partition| {
        let lacks_columns = spark::provider(record).is_none()
            && partition.storage.columns.len() < columns.len()
            && super::check_partition(&table.definition, partition).is_ok();
        if lacks_columns {
            partition.storage.columns.clone_from(columns);
        }
        statistics::clear(&mut partition.parameters) || lacks_columns
    });
    table.backend.metastore.alter_partitions(&table.definition.name, partitions).await?;
    statistics::forget(table).await
}
