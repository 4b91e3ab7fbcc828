//! A metastore's record as a [`TableSpec`], for any table, readable or not.

use lakeway_core::{PartitionField, Result, TableSpec};
use lakeway_metastore::{Table, TableType};

use crate::columns::Columns;
use crate::create::{COMMENT, is_reserved};
use crate::{format, spark};

pub(crate) fn describe(table: &Table) -> Result<TableSpec> {
    let columns = Columns::of(table)?;
    let provider = Some(format::provider(table)).filter(|_| table.table_type != TableType::View);
    let is_serde_table = provider.as_deref() == Some("hive");
    let keys = columns.keys().iter().map(|key| PartitionField::identity(&key.spec.name));
    let mut properties = table.parameters.clone();
    properties.retain(|key, _| !is_reserved(key));
    Ok(TableSpec {
        partitioning: keys.collect(),
        columns: columns.all.into_iter().map(|column| column.spec).collect(),
        provider,
        stored_as: is_serde_table.then(|| format::stored_as(&table.storage)),
        external: table.is_external(),
        comment: properties.remove(COMMENT),
        location: spark::location(table).map(str::to_owned),
        properties,
        ..TableSpec::default()
    })
}
