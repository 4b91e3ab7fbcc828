//! `INSERT INTO` a table that exists.

use std::sync::Arc;

use async_trait::async_trait;
use backon::Retryable;
use lakeway_core::{Error, Result, ResultExt};
use lakeway_formats::{Commit, Write, WrittenFile};
use lakeway_metastore::{Parameters, Partition, Table};

use super::publish::{Publication, RETRIES, Staged, may_pass};
use super::staging::Staging;
use crate::definition::Definition;
use crate::table::HiveTable;

const HIVE_STATISTICS: [&str; 6] = [
    "COLUMN_STATS_ACCURATE",
    "numFiles",
    "numFilesErasureCoded",
    "numRows",
    "rawDataSize",
    "totalSize",
];

pub(crate) fn is_statistic(key: &str) -> bool {
    HIVE_STATISTICS.contains(&key) || key.starts_with("spark.sql.statistics.")
}

pub(crate) fn append(table: HiveTable) -> Result<Write> {
    let staging = Staging::new(table)?;
    super::write(Arc::clone(&staging), Arc::new(Append(staging)))
}

#[derive(Debug)]
struct Append(Arc<Staging>);

#[async_trait]
impl Commit for Append {
    async fn commit(&self, files: Vec<WrittenFile>) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let outcome = publish(&self.0.table, files).await;
        self.0.clear().await;
        outcome
    }
}

async fn publish(table: &HiveTable, files: Vec<WrittenFile>) -> Result<()> {
    let staged = Staged::new(files)?;
    // Writers that clear the same statistics at once can collide in the metastore's database.
    let prepare = || async {
        let record = reload(table).await?;
        let existing = staged.existing(table).await?;
        let publication = Publication::new(table, &staged, &existing)?;
        clear_statistics(table, record, existing).await?;
        Ok(publication)
    };
    let publication = prepare.retry(RETRIES).when(may_pass).await?;
    let published = async {
        publication.move_files().await?;
        publication.register_partitions().await
    };
    match published.await {
        Ok(()) => Ok(()),
        Err(error) => Err(publication.undo(error).await),
    }
}

/// The table's record as it is now, if the files still fit it.
async fn reload(table: &HiveTable) -> Result<Table> {
    let planned = &table.definition;
    let record = table.backend.metastore.get_table(&planned.name).await.if_found()?;
    let current = record.map(Definition::new).transpose()?.filter(|current| {
        current.record.create_time == planned.record.create_time
            && current.location == planned.location
            && current.schema == planned.schema
            && current.key_schema == planned.key_schema
    });
    let current = current.ok_or_else(|| {
        Error::conflict("it was dropped or altered during the write, so no row was added")
    })?;
    super::check_writable(&current)?;
    Ok(current.record)
}

/// Hive answers `count(*)` from statistics. They go before the rows come, so they are never wrong.
async fn clear_statistics(
    table: &HiveTable,
    mut record: Table,
    mut partitions: Vec<Partition>,
) -> Result<()> {
    let clear = |parameters: &mut Parameters| {
        let before = parameters.len();
        parameters.retain(|key, _| !is_statistic(key));
        parameters.len() < before
    };
    let metastore = &table.backend.metastore;
    partitions.retain_mut(|partition| clear(&mut partition.parameters));
    metastore.alter_partitions(&table.definition.name, partitions).await?;
    if clear(&mut record.parameters) {
        metastore.alter_table(record, None).await?;
    }
    Ok(())
}
