//! What a metastore's record of a readable table means.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use lakeway_core::{Error, Result, ResultExt, TableName};
use lakeway_formats::{AvroSchema, FieldMatch, FileFormat, TextSize, with_view_types};
use lakeway_metastore::{Partition, Table, partition_name};
use lakeway_storage::Location;

use crate::columns::{Columns, HiveColumn};
use crate::{format, partition, spark};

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
    /// A partition can have another.
    pub(crate) format: FileFormat,
    avro: Option<AvroSchema>,
}

impl Definition {
    /// Fails on a table that cannot be read correctly.
    pub(crate) fn new(record: Table, avro: Option<AvroSchema>) -> Result<Self> {
        format::check_readable(&record)?;
        if spark::provider(&record).is_some() && spark::columns(&record)?.is_none() {
            return Err(Error::unsupported("Spark has recorded no schema for it"));
        }
        let columns = Columns::of(&record, avro.as_ref())?;
        columns.keys().iter().try_for_each(HiveColumn::check_usable)?;
        let schema = |fields: Vec<_>| Arc::new(with_view_types(&Schema::new(fields)));
        Ok(Self {
            name: record.table_name(),
            location: folder(spark::location(&record))?,
            schema: schema(columns.all.iter().map(HiveColumn::field).collect()),
            key_schema: schema(columns.keys().iter().map(partition::key_field).collect()),
            format: format::file_format(&record, &record.storage, columns.stored_count)?,
            avro,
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

    pub(crate) fn partition_folder(&self, partition: &Partition) -> Result<Location> {
        folder(partition.storage.location.as_deref()).context(|| self.label(partition))
    }

    pub(crate) fn partition_format(&self, partition: &Partition) -> Result<FileFormat> {
        format::file_format(&self.record, &partition.storage, self.columns.stored_count)
            .context(|| self.label(partition))
    }

    fn label(&self, partition: &Partition) -> String {
        format!("partition `{}`", self.partition_name(&partition.values))
    }

    /// How each column is found in a file. Only text can hold a `varchar` that is too long, and
    /// there Hive cuts it.
    pub(crate) fn matches(&self, has_text_files: bool) -> Vec<FieldMatch> {
        let cuts = has_text_files && spark::provider(&self.record).is_none();
        let declared = self.avro.as_ref().map_or(&[][..], |avro| &avro.matches);
        let matcher = |(position, column): (usize, &HiveColumn)| {
            let by_name = || FieldMatch::by_name(self.schema.field(position));
            let mut matcher = declared.get(position).cloned().unwrap_or_else(by_name);
            let sizes = column.sizes().into_iter();
            set_sizes(&mut matcher, &mut sizes.map(|size| size.filter(|s| s.is_padded || cuts)));
            matcher
        };
        self.columns.all.iter().enumerate().map(matcher).collect()
    }
}

fn set_sizes(matcher: &mut FieldMatch, sizes: &mut dyn Iterator<Item = Option<TextSize>>) {
    if matcher.children.is_empty() {
        matcher.size = sizes.next().flatten();
    }
    matcher.children.iter_mut().for_each(|child| set_sizes(child, sizes));
}

fn folder(location: Option<&str>) -> Result<Location> {
    Location::parse(location.ok_or_else(|| Error::corrupt("it has no location"))?)
}
