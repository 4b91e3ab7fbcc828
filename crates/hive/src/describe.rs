//! A metastore's record as a [`TableSpec`], for any table, readable or not.

use lakeway_core::{PartitionField, Result, TableSpec, Transform};
use lakeway_formats::AvroSchema;
use lakeway_metastore::Table;

use crate::alter::is_translated;
use crate::columns::Columns;
use crate::create::{COMMENT, PURGE, is_reserved};
use crate::{format, spark};

pub(crate) fn describe(table: &Table, avro: Option<&AvroSchema>) -> Result<TableSpec> {
    let columns = Columns::of(table, avro)?;
    let provider = Some(format::provider(table));
    let is_serde_table = provider.as_deref() == Some("hive");
    let keys = columns.keys().iter().map(|key| PartitionField::identity(&key.spec.name));
    let mut properties = table.parameters.clone();
    properties.retain(|key, _| !(is_reserved(key) || (key == PURGE && is_translated(table))));
    Ok(TableSpec {
        partitioning: keys.chain(buckets(table)).collect(),
        columns: columns.all.into_iter().map(|column| column.spec).collect(),
        provider,
        stored_as: is_serde_table.then(|| format::stored_as(&table.storage)),
        row_format: format::row_format(table),
        external: table.is_external() && !is_translated(table),
        comment: properties.remove(COMMENT),
        location: spark::location(table).map(str::to_owned),
        properties,
        ..TableSpec::default()
    })
}

/// `CLUSTERED BY`, in the form that Spark gives it. No table can be created from that.
fn buckets(table: &Table) -> Option<PartitionField> {
    let parameter = |name: &str| table.parameter(&format!("spark.sql.sources.schema.{name}"));
    let (count, columns) = match parameter("numBuckets") {
        Some(count) => {
            let columns = (0..).map_while(|index| parameter(&format!("bucketCol.{index}")));
            (count.parse().ok()?, columns.map(str::to_owned).collect())
        }
        None => (table.storage.bucket_count.try_into().ok()?, table.storage.bucket_columns.clone()),
    };
    let columns: Vec<String> = columns;
    (count > 0)
        .then(|| PartitionField { column: columns.join(", "), transform: Transform::Bucket(count) })
}
