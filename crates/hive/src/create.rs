//! `CREATE TABLE`: from a [`TableSpec`] to the record that Spark would have made.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column as ColumnExpr};
use datafusion::physical_plan::projection::ProjectionExec;
use lakeway_core::{Error, Result, ResultExt, Rows, TableName, TableSpec, Transform};
use lakeway_formats::map_leaf_types;
use lakeway_metastore::{FieldSchema, Parameters, Table, default_table_location};
use lakeway_storage::Storage;

use crate::catalog::Backend;
use crate::columns::{Columns, HiveColumn};
use crate::definition::Definition;
use crate::{format, spark, statistics, view, write};

pub(crate) const COMMENT: &str = "comment";
pub(crate) const EXTERNAL: &str = "EXTERNAL";
pub(crate) const PURGE: &str = "external.table.purge";
pub(crate) const TRANSLATED: &str = "TRANSLATED_TO_EXTERNAL";

/// Parameters that say what kind of table it is, and so cannot simply be set.
const DEFINING: [&str; 5] =
    ["metadata_location", "presto_view", "storage_handler", "table_type", "transactional"];

/// Whether a parameter is an engine's own bookkeeping, and not one of the user's properties.
pub(crate) fn is_reserved(key: &str) -> bool {
    key.starts_with(spark::PREFIX)
        || statistics::is_statistic(key)
        || [EXTERNAL, TRANSLATED, "transient_lastDdlTime", write::WRITE_ID]
            .iter()
            .any(|reserved| reserved.eq_ignore_ascii_case(key))
}

pub(crate) fn check_settable(key: &str) -> Result<()> {
    let is_defining = DEFINING.iter().any(|defining| defining.eq_ignore_ascii_case(key));
    if is_reserved(key) || is_defining || key.starts_with(view::PREFIX) {
        return Err(Error::invalid(format!("the property `{key}` is reserved")));
    }
    Ok(())
}

/// The properties and the comment of a new table or view.
pub(crate) fn parameters(spec: &TableSpec) -> Result<Parameters> {
    let mut parameters = spec.properties.clone();
    // It is how one asks Hive 3 for a plain table.
    parameters.retain(|key, value| key != "transactional" || !value.eq_ignore_ascii_case("false"));
    parameters.keys().try_for_each(|key| check_settable(key))?;
    parameters.extend(spec.comment.clone().map(|comment| (COMMENT.to_owned(), comment)));
    Ok(parameters)
}

pub(crate) fn field_schema(column: &HiveColumn) -> FieldSchema {
    FieldSchema {
        name: column.spec.name.to_lowercase(),
        type_name: column.hive_type(),
        comment: column.spec.comment.clone(),
    }
}

pub(crate) async fn create(
    backend: &Backend,
    warehouse: Option<&str>,
    name: &TableName,
    mut spec: TableSpec,
    rows: Option<Rows>,
) -> Result<u64> {
    if rows.is_some() && format::data_source(&spec).is_none() {
        for column in &mut spec.columns {
            column.type_name = HiveColumn::new(column.clone()).hive_type();
        }
    }
    let metastore = backend.metastore.as_ref();
    let default_location = default_table_location(metastore, warehouse, name).await?;
    write::check_absent(metastore, name).await?;

    let label = || format!("table `{name}`");
    let record = record(name, &spec, default_location, &backend.storage).context(label)?;
    let table = backend.table(record).await.context(label)?;
    format::check_codec(&table.definition).context(label)?;
    // Files that are there already would become rows, and be deleted with a managed table.
    if rows.is_some() || spec.location.is_none() {
        write::check_folder_is_free(&table).await.context(label)?;
    }
    match rows {
        Some(rows) => {
            let rows = in_table_order(rows, &spec, &table.definition).context(label)?;
            write::create_with_rows(table, rows).await
        }
        None => metastore.create_table(table.definition.record.clone()).await.map(|()| 0),
    }
}

fn record(
    name: &TableName,
    spec: &TableSpec,
    default_location: String,
    storage: &Storage,
) -> Result<Table> {
    let mut table = Table::new(name);
    table.storage = format::storage_for(spec)?;
    let columns = columns(spec)?;
    table.storage.columns = columns.all[..columns.stored_count].iter().map(field_schema).collect();
    table.partition_keys = columns.keys().iter().map(field_schema).collect();

    table.parameters = parameters(spec)?;
    spark::set_schema(&mut table.parameters, &columns.all, columns.keys().len())?;

    let path = format::data_source(spec).and_then(|_| spark::option(&table, "path"));
    if path.is_some() {
        return Err(Error::unsupported("the option `path` is not supported; use LOCATION"));
    }
    table.storage.location = Some(match &spec.location {
        // As in Spark, a folder that the user chose is never deleted with its table.
        Some(location) => {
            table.set_external();
            storage.locate(location)?.to_string()
        }
        None if spec.external => return Err(Error::invalid("an external table needs a LOCATION")),
        None => default_location,
    });
    if let Some(source) = format::data_source(spec) {
        spark::set_provider(&mut table, source);
    }
    Ok(table)
}

fn columns(spec: &TableSpec) -> Result<Columns> {
    spec.arrow_schema()?;
    if !spec.write_order.is_empty() {
        return Err(Error::unsupported("a Hive table has no write order; an Iceberg table can"));
    }
    if let Some(field) = spec.partitioning.iter().find(|f| f.transform != Transform::Identity) {
        return Err(Error::unsupported(format!(
            "a Hive table cannot be partitioned by {field}; an Iceberg table can"
        )));
    }
    let all = spec.columns.iter().cloned().map(HiveColumn::new).collect();
    let keys = spec.partitioning.iter().map(|field| field.column.as_str());
    let columns = Columns::with_keys_last(all, keys)?;
    if columns.stored_count == 0 {
        return Err(Error::invalid("it needs a column that does not partition it"));
    }
    let is_serde_table = format::data_source(spec).is_none();
    columns.all.iter().try_for_each(|column| check_new_column(column, is_serde_table))?;
    if let Some(key) = columns.keys().iter().find(|key| key.field().data_type().is_nested()) {
        let name = &key.spec.name;
        return Err(Error::unsupported(format!(
            "column `{name}`: a nested type cannot partition a table"
        )));
    }
    Ok(columns)
}

pub(crate) fn check_new_column(column: &HiveColumn, is_serde_table: bool) -> Result<()> {
    column.check_writable()?;
    let name = &column.spec.name;
    let refuse = |cause| Err(Error::unsupported(format!("column `{name}`: {cause}")));
    if !column.spec.nullable {
        refuse("a Hive table cannot enforce NOT NULL; an Iceberg table can")
    } else if name.is_empty() || name.contains(',') {
        refuse("Hive takes no name that is empty or has a comma; rename it")
    } else if is_serde_table && column.hive_type() != column.spark_type() {
        refuse("Hive has no timestamp_ntz; use timestamp, or a table USING parquet")
    } else if column.hive_type().contains('`') {
        refuse("Hive takes only letters, digits and underscores in a field's name")
    } else {
        Ok(())
    }
}

/// `rows` come in the order of the spec, but the table has its partition columns last.
fn in_table_order(rows: Rows, spec: &TableSpec, definition: &Definition) -> Result<Rows> {
    let given = rows.plan.schema();
    if given.fields().len() != spec.columns.len() {
        let (wanted, given) = (spec.columns.len(), given.fields().len());
        return Err(Error::invalid(format!("it has {wanted} columns, and the rows {given}")));
    }
    let is_serde_table = format::data_source(spec).is_none();
    let zone = rows
        .context
        .session_config()
        .options()
        .execution
        .time_zone
        .as_ref()
        .map(|zone| zone.as_str());
    let zone: Option<Arc<str>> = zone.map(Arc::from);
    let pick = |column: &HiveColumn| {
        let position = spec.column_index(&column.spec.name)?;
        let source: Arc<dyn PhysicalExpr> =
            Arc::new(ColumnExpr::new(given.field(position).name(), position));
        // A time without a zone that becomes an instant is in the session's.
        let from = given.field(position).data_type();
        let zoned = map_leaf_types(from, &mut |leaf| match leaf {
            DataType::Timestamp(_, None) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            other => other.clone(),
        });
        let source: Arc<dyn PhysicalExpr> = match is_serde_table && zone.is_some() && zoned != *from
        {
            true => Arc::new(CastExpr::new(source, zoned, None)),
            false => source,
        };
        Ok((source, column.spec.name.clone()))
    };
    let picks: Vec<_> = definition.columns.all.iter().map(pick).collect::<Result<_>>()?;
    Ok(Rows { plan: Arc::new(ProjectionExec::try_new(picks, rows.plan)?), context: rows.context })
}
