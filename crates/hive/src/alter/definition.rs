//! Changes to a table's properties and columns.

use lakeway_core::{Column, ColumnChange, Error, Result, TableChange};
use lakeway_metastore::{Table, TableType};

use crate::columns::{Columns, HiveColumn};
use crate::create::{EXTERNAL, PURGE, TRANSLATED, check_new_column, check_settable, field_schema};
use crate::definition::Definition;
use crate::format::is_true;
use crate::{spark, view};

/// Whether it was created as a managed table, which Hive 4 stores as an external one that it purges.
pub(crate) fn is_translated(record: &Table) -> bool {
    is_true(record.parameter(TRANSLATED)) && record.owns_files()
}

pub(super) fn change(record: &mut Table, change: &TableChange) -> Result<()> {
    if view::is_iceberg_view(record) {
        return Err(Error::unsupported("an Iceberg view can only be renamed, replaced or dropped"));
    }
    match change {
        TableChange::SetProperties(properties) => {
            // In order, so `EXTERNAL` comes before `external.table.purge`.
            properties.iter().try_for_each(|(key, value)| set_property(record, key, Some(value)))
        }
        TableChange::RemoveProperties(keys) => {
            keys.iter().try_for_each(|key| set_property(record, key, None))
        }
        TableChange::AddColumn { parent, column, position: None } if parent.is_empty() => {
            add_column(record, column)
        }
        TableChange::Column(path, ColumnChange::SetComment(comment)) if path.len() == 1 => {
            set_comment(record, &path[0], comment)
        }
        TableChange::AddColumn { .. } | TableChange::Column(..) => Err(Error::unsupported(
            "a Hive table's columns can only be added at the end, or given a comment; an Iceberg \
             table's can change in any way",
        )),
        _ => Err(Error::unsupported("only an Iceberg table can be altered in that way")),
    }
}

fn set_property(record: &mut Table, key: &str, value: Option<&String>) -> Result<()> {
    if key == EXTERNAL && !view::is_view(record) {
        return match value.map_or(Ok(false), |value| value.to_lowercase().parse()) {
            Ok(external) => {
                set_external(record, external);
                Ok(())
            }
            Err(_) => Err(Error::invalid("the property `EXTERNAL` is `TRUE` or `FALSE`")),
        };
    }
    check_settable(key)?;
    match value {
        Some(value) => record.parameters.insert(key.to_owned(), value.clone()),
        None => record.parameters.remove(key),
    };
    Ok(())
}

fn set_external(record: &mut Table, external: bool) {
    if external {
        if record.parameters.remove(TRANSLATED).is_some() {
            record.parameters.remove(PURGE);
        }
        record.set_external();
    } else if !is_translated(record) {
        record.table_type = TableType::Managed;
        record.parameters.remove(EXTERNAL);
    }
}

fn add_column(record: &mut Table, column: &Column) -> Result<()> {
    let mut columns = columns_of(record)?;
    if find(&mut columns, &column.name).is_ok() {
        return Err(Error::invalid(format!("it already has a column `{}`", column.name)));
    }
    let column = HiveColumn::new(column.clone());
    check_new_column(&column, spark::provider(record).is_none())?;
    // Some of Spark's own tables list only a stand-in column.
    if record.storage.columns.len() == columns.stored_count && lists_its_columns(record, &columns) {
        record.storage.columns.push(field_schema(&column));
    }
    columns.all.insert(columns.stored_count, column);
    columns.stored_count += 1;
    store_spark_schema(record, &columns)?;
    Definition::new(record.clone(), None).map(drop)
}

fn set_comment(record: &mut Table, name: &str, comment: &str) -> Result<()> {
    let mut columns = columns_of(record)?;
    find(&mut columns, name)?.spec.comment = Some(comment.to_owned());
    for field in record.storage.columns.iter_mut().chain(&mut record.partition_keys) {
        if field.name == name.to_lowercase() {
            field.comment = Some(comment.to_owned());
        }
    }
    store_spark_schema(record, &columns)
}

/// The columns of a table whose schema can be written again with nothing lost.
fn columns_of(record: &Table) -> Result<Columns> {
    if view::is_view(record) {
        return Err(Error::invalid("it is a view, whose columns come from its query"));
    }
    let mut keys = record.parameters.keys().chain(record.storage.serde.parameters.keys());
    if let Some(key) = keys.find(|key| key.starts_with("avro.schema.")) {
        return Err(Error::unsupported(format!("its columns come from `{key}`; change that")));
    }
    let columns = Definition::new(record.clone(), None)?.columns;
    columns.all.iter().try_for_each(HiveColumn::check_writable)?;
    Ok(columns)
}

fn lists_its_columns(record: &Table, columns: &Columns) -> bool {
    let mut pairs = record.storage.columns.iter().zip(&columns.all);
    pairs.all(|(listed, column)| listed.name == column.spec.name.to_lowercase())
}

fn find<'a>(columns: &'a mut Columns, name: &str) -> Result<&'a mut HiveColumn> {
    let found = columns.all.iter_mut().find(|c| c.spec.name.to_lowercase() == name.to_lowercase());
    found.ok_or_else(|| Error::invalid(format!("it has no column `{name}`")))
}

fn store_spark_schema(record: &mut Table, columns: &Columns) -> Result<()> {
    // The new schema may be in fewer parts, or in more.
    record.parameters.retain(|key, _| match key.strip_prefix("spark.sql.sources.schema") {
        Some(rest) => !(rest.is_empty() || rest == ".numParts" || rest.starts_with(".part.")),
        None => true,
    });
    spark::set_schema(&mut record.parameters, &columns.all, columns.keys().len())
}
