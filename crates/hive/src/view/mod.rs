//! Views in the metastore: Hive's, Spark's, Iceberg's and Lakeway's own.

mod iceberg;
mod store;

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use lakeway_core::{Column, Error, Result, StoredView, TableSpec, View};
use lakeway_formats::with_view_types;
use lakeway_metastore::{Table, TableType};

pub(crate) use self::store::{create, replace};
use crate::catalog::Backend;
use crate::columns::Columns;
use crate::create::{COMMENT, is_reserved};
use crate::format::is_true;
use crate::spark;

/// Every parameter of Spark's about a view starts with this.
pub(crate) const PREFIX: &str = "view.";

const NAMESPACE_COUNT: &str = "view.catalogAndNamespace.numParts";
const NAMESPACE_PART: &str = "view.catalogAndNamespace.part.";
const COLUMN_COUNT: &str = "view.query.out.numCols";
const COLUMN: &str = "view.query.out.col.";
const SETTING: &str = "view.sqlConfig.";

/// Among the settings, since Spark removes those when it gives the view another query.
const DIALECT: &str = "lakeway.dialect";

/// What Spark calls the catalog of its metastore, whatever the name is here.
const OWN_CATALOG: &str = "spark_catalog";

pub(crate) fn is_view(record: &Table) -> bool {
    record.table_type == TableType::View
}

/// Spark makes these when its session catalog is Iceberg's.
pub(crate) fn is_iceberg_view(record: &Table) -> bool {
    record.parameter("table_type").is_some_and(|kind| kind.eq_ignore_ascii_case("iceberg-view"))
}

pub(crate) async fn describe(backend: &Backend, record: &Table) -> Result<TableSpec> {
    if is_iceberg_view(record) {
        return iceberg::describe(backend, record).await;
    }
    let view = query(record)?;
    // Only Spark's copy has the case of names, and types that the metastore refuses.
    let columns = match spark::columns(record)? {
        Some(columns) if view.dialect != "hive" => columns,
        _ => Columns::of(record, None)?.all,
    };
    let mut properties = record.parameters.clone();
    properties.retain(|key, _| !is_reserved(key) && !key.starts_with(PREFIX));
    Ok(TableSpec {
        comment: properties.remove(COMMENT),
        properties,
        view: Some(view),
        ..TableSpec::new(columns.into_iter().map(|column| column.spec).collect())
    })
}

pub(crate) async fn load(backend: &Backend, record: &Table) -> Result<StoredView> {
    let spec = describe(backend, record).await?;
    let view = spec.view.unwrap_or_default();
    let refuse = |what: &str| Err(Error::unsupported(format!("{what}, which is not supported")));
    match (view.dialect.as_str(), record.parameter("view.schemaMode")) {
        ("trino", _) => return refuse("it is a Trino or Presto view"),
        (_, Some(mode)) if mode.ends_with("EVOLUTION") => {
            return refuse(&format!("it is defined WITH SCHEMA {mode}"));
        }
        ("spark" | "hive" | "datafusion", _) => {}
        (other, _) => return refuse(&format!("it is written in the SQL of {other}")),
    }
    if view.sql.trim().is_empty() || spec.columns.is_empty() {
        return Err(Error::corrupt("the metastore has no query or no columns for it"));
    }
    let fields: Vec<_> = spec.columns.iter().map(Column::field).collect::<Result<_>>()?;
    let schema = Arc::new(with_view_types(&Schema::new(fields)));
    Ok(StoredView { name: record.table_name().to_string(), schema, view })
}

fn query(record: &Table) -> Result<View> {
    let text = record.view_expanded_text.as_ref().or(record.view_original_text.as_ref());
    let mut settings = Vec::new();
    let mut dialect = engine(record).to_owned();
    for (key, value) in &record.parameters {
        match key.strip_prefix(SETTING) {
            Some(DIALECT) => dialect.clone_from(value),
            Some(key) => settings.push((key.to_owned(), value.clone())),
            None => {}
        }
    }
    let mut namespace = numbered(record, NAMESPACE_COUNT, NAMESPACE_PART)?.into_iter();
    let default_catalog = namespace.next().filter(|catalog| catalog != OWN_CATALOG);
    let before_spark_3 = record.parameter("view.default.database").map(str::to_owned);
    Ok(View {
        sql: text.cloned().unwrap_or_default(),
        dialect,
        default_catalog,
        default_schema: schema_of(namespace.collect()).or(before_spark_3),
        query_columns: numbered(record, COLUMN_COUNT, COLUMN)?,
        settings,
        follows_session: false,
    })
}

fn schema_of(namespace: Vec<String>) -> Option<String> {
    Some(namespace.join(".")).filter(|schema| !schema.is_empty())
}

fn engine(record: &Table) -> &'static str {
    let has = |prefix: &str| record.parameters.keys().any(|key| key.starts_with(prefix));
    let original = record.view_original_text.as_deref().unwrap_or_default();
    if is_true(record.parameter("presto_view")) || original.starts_with("/* Presto ") {
        "trino"
    } else if has("flink.") {
        "flink"
    } else if has(COLUMN_COUNT) || has(spark::PREFIX) {
        "spark"
    } else {
        "hive"
    }
}

fn numbered(record: &Table, count: &str, prefix: &str) -> Result<Vec<String>> {
    let value = |index| record.parameter(&format!("{prefix}{index}")).map(str::to_owned);
    let values = record.parameter(count).unwrap_or("0").parse::<usize>().ok();
    let values = values.and_then(|count| (0..count).map(value).collect());
    values.ok_or_else(|| Error::corrupt(format!("its parameter `{count}` is damaged")))
}
