//! Writing rows. In a Hive table every visible file is data, so files are written to a hidden
//! folder, and only moved into the table once all of them are complete.

mod folders;
mod insert;
mod journal;
mod new_table;
mod partitioner;
mod plan;
mod publish;
mod staging;

use std::sync::Arc;
use std::time::Duration;

use backon::ConstantBuilder;
use lakeway_core::{Error, ErrorKind, Result};
use lakeway_formats::{Commit, Layout, Write};
use lakeway_metastore::{Partition, StorageDescriptor, Table};
use tracing::Instrument;

pub(crate) use self::insert::{insert, truncate};
pub(crate) use self::journal::committed_files;
pub(crate) use self::new_table::{WRITE_ID, check_absent, check_folder_is_free, create_with_rows};
pub use self::partitioner::HivePartitioner;
use self::publish::Publication;
use self::staging::Staging;
use crate::columns::HiveColumn;
use crate::definition::Definition;
use crate::format::{encoding, is_true};
use crate::spark;
use crate::table::HiveTable;

pub(crate) const CONCURRENT_FOLDERS: usize = 32;

/// For metastore calls that are harmless to repeat.
pub(crate) const RETRIES: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(100)).with_jitter().with_max_times(3);

/// Whether another try could succeed. Hive reports a collision of two writers as any of these.
pub(crate) fn may_pass(error: &Error) -> bool {
    use ErrorKind::{AlreadyExists, Failed, Invalid, Unreachable};
    matches!(error.kind(), AlreadyExists | Failed | Invalid | Unreachable)
}

/// Undoes or finishes a write that was cut short. The caller holds the table's lock.
pub(crate) async fn recover(table: &HiveTable) -> Result<()> {
    Publication::recover(table).await
}

pub(crate) fn skips_trash(table: &Table) -> bool {
    is_true(table.parameter("auto.purge")) || is_true(table.parameter("skip.trash"))
}

const TARGET_FILE_SIZE: u64 = 256 << 20;

/// Shows a publication in traces, and counts it if it succeeds.
async fn observed(table: &HiveTable, commit: impl Future<Output = Result<()>>) -> Result<()> {
    commit.instrument(tracing::debug_span!("commit", table = %table.definition.name)).await?;
    metrics::counter!("lakeway_commits", "format" => "hive").increment(1);
    Ok(())
}

fn write(staging: &Staging, commit: Arc<dyn Commit>) -> Result<Write> {
    let table = staging.table.clone();
    let definition = &table.definition;
    check_writable(definition)?;
    let layout = Layout {
        schema: Arc::clone(&definition.schema),
        stored_columns: (0..definition.columns.stored_count).collect(),
        partitioner: Arc::new(HivePartitioner::new(staging)),
        encoding: encoding(definition)?,
        target_file_size: TARGET_FILE_SIZE,
    };
    Ok(Write { table: definition.name.to_string(), storage: table.backend.storage, layout, commit })
}

fn check_writable(definition: &Definition) -> Result<()> {
    let record = &definition.record;
    if spark::is_bucketed(record) {
        return Err(bucketed());
    }
    if definition.is_partitioned() && spark::has_unregistered_partitions(record) {
        return Err(Error::unsupported(
            "its partitions are not in the metastore; run MSCK REPAIR TABLE in Spark to write to it",
        ));
    }
    if is_true(record.parameter("immutable")) {
        return Err(Error::invalid("it is marked `immutable`"));
    }
    check_layout(&record.storage)?;
    definition.columns.all.iter().try_for_each(HiveColumn::check_writable)
}

/// Refuses a partition whose readers would misread files that are written for the table.
fn check_partition(definition: &Definition, partition: &Partition) -> Result<()> {
    let (table, own) = (&definition.record.storage, &partition.storage);
    check_layout(own)?;
    // Spark reads its own tables without a look at their partitions' formats.
    if spark::provider(&definition.record).is_some() {
        return Ok(());
    }
    let options = |storage: &StorageDescriptor| {
        let mut options = storage.serde.parameters.clone();
        options
            .retain(|key, value| key != "path" && (key != "serialization.format" || value != "1"));
        options
    };
    let same_format = (&own.input_format, &own.serde.library, options(own))
        == (&table.input_format, &table.serde.library, options(table));
    let same_columns = own.columns.len() <= table.columns.len()
        && (own.columns.iter().zip(&table.columns))
            .all(|(own, its)| own.name == its.name && own.type_name == its.type_name);
    if same_format && same_columns {
        return Ok(());
    }
    Err(Error::unsupported("its format or columns are not the table's; drop it, then write it"))
}

/// Refuses a table or partition in which other engines find a row by the file that it is in.
fn check_layout(storage: &StorageDescriptor) -> Result<()> {
    if storage.bucket_count > 0 {
        Err(bucketed())
    } else if storage.stored_as_subdirectories {
        Err(Error::unsupported("it is STORED AS DIRECTORIES, and writing those is not supported"))
    } else {
        Ok(())
    }
}

fn bucketed() -> Error {
    Error::unsupported("it is bucketed, and writing buckets is not supported")
}
