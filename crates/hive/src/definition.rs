//! What a metastore's record of a readable table means.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use lakeway_core::{Error, Result, TableName};
use lakeway_formats::with_view_types;
use lakeway_metastore::{Partition, Table, partition_name};
use lakeway_storage::Location;

use crate::columns::{Columns, HiveColumn};
use crate::{format, spark};

#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) record: Table,
    pub(crate) name: TableName,
    pub(crate) location: Location,
    pub(crate) columns: Columns,
    /// Of all of `columns`.
    pub(crate) schema: SchemaRef,
    /// Of the partition columns.
    pub(crate) key_schema: SchemaRef,
}

impl Definition {
    /// Fails on a table that cannot be read correctly.
    pub(crate) fn new(record: Table) -> Result<Self> {
        format::check_readable(&record)?;
        if spark::provider(&record).is_some() && spark::columns(&record)?.is_none() {
            return Err(Error::unsupported("Spark has recorded no schema for it"));
        }
        let columns = Columns::of(&record)?;
        columns.keys().iter().try_for_each(HiveColumn::check_usable)?;
        let schema = |columns: &[HiveColumn]| {
            let fields: Vec<_> = columns.iter().map(HiveColumn::field).collect();
            Arc::new(with_view_types(&Schema::new(fields)))
        };
        Ok(Self {
            name: record.table_name(),
            location: folder(spark::location(&record))?,
            schema: schema(&columns.all),
            key_schema: schema(columns.keys()),
            columns,
            record,
        })
    }

    pub(crate) fn is_partitioned(&self) -> bool {
        !self.columns.keys().is_empty()
    }

    pub(crate) fn partition_name(&self, values: &[String]) -> String {
        let keys = self.columns.keys().iter().map(|key| key.spec.name.as_str());
        partition_name(keys.zip(values.iter().map(String::as_str)))
    }

    /// The folder of a partition, if it holds Parquet. In Spark's own tables all do, whatever the
    /// metastore says of them.
    pub(crate) fn partition_folder(&self, partition: &Partition) -> Result<Location> {
        let checked = match spark::provider(&self.record) {
            Some(_) => Ok(()),
            None => format::check_parquet(&partition.storage),
        };
        checked.and_then(|()| folder(partition.storage.location.as_deref())).map_err(|error| {
            error.context(format!("partition `{}`", self.partition_name(&partition.values)))
        })
    }
}

fn folder(location: Option<&str>) -> Result<Location> {
    Location::parse(location.ok_or_else(|| Error::corrupt("it has no location"))?)
}
