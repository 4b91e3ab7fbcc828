//! An Avro table's own schema, which overrides the metastore's columns.

use datafusion::arrow::datatypes::{DataType, FieldRef, TimeUnit};
use lakeway_core::types::type_name;
use lakeway_core::{Column, Result, ResultExt};
use lakeway_formats::AvroSchema;
use lakeway_metastore::Table;
use lakeway_storage::{Location, Storage};

use super::Kind;
use crate::columns::HiveColumn;
use crate::sized::spell;
use crate::spark;

fn property<'a>(table: &'a Table, key: &str) -> Option<&'a str> {
    let value = table.parameters.get(key).or(table.storage.serde.parameters.get(key))?;
    let is_serde = Kind::of(&table.storage) == Some(Kind::Avro) && spark::provider(table).is_none();
    (is_serde && value != "none").then_some(value)
}

/// The schema that the table holds or points to, if it does.
pub(crate) async fn schema(table: &Table, storage: &Storage) -> Result<Option<AvroSchema>> {
    match (property(table, "avro.schema.literal"), property(table, "avro.schema.url")) {
        (Some(text), _) => AvroSchema::parse(text.as_bytes()).map(Some),
        (None, Some(url)) => fetch(url, table, storage).await.map(Some),
        (None, None) => Ok(None),
    }
}

async fn fetch(url: &str, table: &Table, storage: &Storage) -> Result<AvroSchema> {
    let folder = table.storage.location.as_deref().and_then(|at| Location::parse(at).ok());
    let read = async {
        // A bare path is on the cluster's file system, for which the table's own stands.
        let root = std::iter::successors(folder, Location::parent).last();
        let location = match (url.strip_prefix('/').or(url.strip_prefix("hdfs:///")), root) {
            (Some(path), Some(root)) => root.join(path)?,
            _ => Location::parse(url)?,
        };
        AvroSchema::parse(&storage.read(&location).await?)
    };
    read.await.context(|| "its `avro.schema.url`")
}

pub(crate) fn columns(schema: &AvroSchema) -> Vec<HiveColumn> {
    let column = |field: &FieldRef| Column::new(field.name().to_lowercase(), hive_type(field));
    schema.fields.iter().map(column).map(HiveColumn::new).collect()
}

fn hive_type(field: &FieldRef) -> String {
    let name = spell(field.data_type(), &mut |leaf| match leaf {
        DataType::Union(..) => "uniontype".into(),
        // Hive knows only Avro's timestamps in milliseconds.
        DataType::Timestamp(TimeUnit::Millisecond, Some(_)) => "timestamp".into(),
        DataType::Timestamp(..) => "bigint".into(),
        other => type_name(other).unwrap_or_else(|_| "void".into()),
    });
    name.to_lowercase()
}
