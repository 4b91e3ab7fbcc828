//! `CREATE VIEW`: the record that Spark would have made, so that Spark reads it.

use lakeway_core::{Error, ErrorKind, Result, ResultExt, TableName, TableSpec, View};
use lakeway_metastore::{Parameters, Table, TableType};

use super::{
    COLUMN, COLUMN_COUNT, DIALECT, NAMESPACE_COUNT, NAMESPACE_PART, OWN_CATALOG, SETTING, is_view,
};
use crate::catalog::Backend;
use crate::columns::HiveColumn;
use crate::create::{field_schema, parameters};
use crate::spark;

pub(crate) async fn create(
    backend: &Backend,
    name: &TableName,
    spec: &TableSpec,
    view: &View,
) -> Result<()> {
    let record = record(name, spec, view).context(|| format!("view `{name}`"))?;
    backend.metastore.create_table(record).await
}

/// The caller holds the lock on the name.
pub(crate) async fn replace(
    backend: &Backend,
    name: &TableName,
    spec: &TableSpec,
    view: &View,
) -> Result<()> {
    let metastore = &backend.metastore;
    let Some(old) = metastore.get_table(name).await.if_found()? else {
        return create(backend, name, spec, view).await;
    };
    if !is_view(&old) {
        return Err(Error::invalid(format!("`{name}` is a table, so no view can replace it")));
    }
    let new = record(name, spec, view).context(|| format!("view `{name}`"))?;
    let new = Table { owner: old.owner, create_time: old.create_time, ..new };
    match metastore.alter_table(new.clone(), None).await {
        // Hive 2 refuses a column of another type, even in a view, but takes more or fewer columns.
        // In between, readers go by the schema among the parameters.
        Err(error) if error.kind() == ErrorKind::Invalid => {
            let mut bare = new.clone();
            bare.storage.columns.clear();
            metastore.alter_table(bare, None).await.map_err(|_| error)?;
            metastore.alter_table(new, None).await
        }
        outcome => outcome,
    }
}

fn record(name: &TableName, spec: &TableSpec, view: &View) -> Result<Table> {
    spec.arrow_schema()?;
    let columns: Vec<_> = spec.columns.iter().cloned().map(HiveColumn::new).collect();
    let mut record = Table { table_type: TableType::View, ..Table::new(name) };
    record.storage.columns = columns.iter().map(field_schema).collect();
    // Hive's client loads these classes even for a view.
    record.storage.input_format = Some("org.apache.hadoop.mapred.SequenceFileInputFormat".into());
    record.storage.output_format =
        Some("org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat".into());
    record.storage.serde.library =
        Some("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe".into());

    let (sql, query_columns) = with_named_columns(spec, view);
    record.view_original_text = Some(view.sql.clone());
    record.view_expanded_text = Some(sql);

    let mut stored = parameters(spec)?;
    spark::set_schema(&mut stored, &columns, 0)?;
    let catalog = view.default_catalog.clone().unwrap_or_else(|| OWN_CATALOG.into());
    let schema = view.default_schema.clone().unwrap_or_else(|| name.schema.clone());
    set_numbered(&mut stored, NAMESPACE_COUNT, NAMESPACE_PART, vec![catalog, schema]);
    set_numbered(&mut stored, COLUMN_COUNT, COLUMN, query_columns);
    let dialect = (view.dialect != "spark").then(|| (DIALECT.to_owned(), view.dialect.clone()));
    for (key, value) in view.settings.iter().cloned().chain(dialect) {
        stored.insert(format!("{SETTING}{key}"), value);
    }
    record.parameters = stored;
    Ok(record)
}

/// The query and the names of its columns. Spark finds those by name, and engines name the result
/// of an expression differently, so such a query is wrapped in one that names them all.
fn with_named_columns(spec: &TableSpec, view: &View) -> (String, Vec<String>) {
    let is_plain = |name: &String| name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if view.query_columns.len() == spec.columns.len() && view.query_columns.iter().all(is_plain) {
        return (view.sql.clone(), view.query_columns.clone());
    }
    let names: Vec<_> = spec.columns.iter().map(|column| column.name.clone()).collect();
    let quoted: Vec<_> =
        names.iter().map(|name| format!("`{}`", name.replace('`', "``"))).collect();
    // The line break ends any comment.
    (format!("SELECT * FROM (\n{}\n) AS named ({})", view.sql, quoted.join(", ")), names)
}

fn set_numbered(parameters: &mut Parameters, count: &str, prefix: &str, values: Vec<String>) {
    parameters.insert(count.to_owned(), values.len().to_string());
    parameters.extend(values.into_iter().enumerate().map(|(at, v)| (format!("{prefix}{at}"), v)));
}
