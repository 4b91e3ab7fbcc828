//! Writing rows. In a Hive table every visible file is data, so files are written to a hidden
//! folder, and only moved into the table once all of them are complete.

mod append;
mod new_table;
mod publish;
mod staging;

use std::sync::Arc;

use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;
use lakeway_core::{Error, Result};
use lakeway_formats::{Commit, Layout, Write, parse_compression};
use lakeway_metastore::{StorageDescriptor, Table};

pub(crate) use self::append::{append, is_statistic};
pub(crate) use self::new_table::{WRITE_ID, check_absent, check_folder_is_empty, create_with_rows};
use self::staging::Staging;
use crate::columns::HiveColumn;
use crate::definition::Definition;
use crate::spark;

const TARGET_FILE_SIZE: u64 = 256 << 20;

/// The codec that the table asks for, or else Spark's default.
pub(crate) fn compression(table: &Table) -> Result<Compression> {
    let codec = (spark::option(table, "compression"))
        .or_else(|| table.parameter("parquet.compression"))
        .or_else(|| spark::option(table, "parquet.compression"));
    codec.map_or(Ok(Compression::SNAPPY), |codec| parse_compression(codec, None))
}

fn write(staging: Arc<Staging>, commit: Arc<dyn Commit>) -> Result<Write> {
    let table = staging.table.clone();
    let definition = &table.definition;
    check_writable(definition)?;
    let properties = WriterProperties::builder().set_compression(compression(&definition.record)?);
    let layout = Layout {
        schema: Arc::clone(&definition.schema),
        stored_columns: (0..definition.columns.stored_count).collect(),
        partitioner: staging,
        encoding: lakeway_formats::Encoding::Parquet(Box::new(properties.build())),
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
    if crate::format::is_true(record.parameter("immutable")) {
        return Err(Error::invalid("it is marked `immutable`"));
    }
    check_layout(&record.storage)?;
    definition.columns.all.iter().try_for_each(HiveColumn::check_writable)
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
