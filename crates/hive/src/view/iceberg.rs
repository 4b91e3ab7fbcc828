//! An Iceberg view, whose entry in the metastore points to a file that defines it.

use std::io::Read;

use flate2::read::GzDecoder;
use lakeway_core::{Column, Error, Result, TableSpec, View};
use lakeway_metastore::{Parameters, Table};
use lakeway_storage::Location;
use serde::Deserialize;

use super::{OWN_CATALOG, schema_of};
use crate::catalog::Backend;
use crate::columns::Columns;
use crate::create::COMMENT;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const MAX_METADATA_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Metadata {
    current_version_id: i64,
    versions: Vec<Version>,
    schemas: Vec<Schema>,
    #[serde(default)]
    properties: Parameters,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Version {
    version_id: i64,
    schema_id: i64,
    default_catalog: Option<String>,
    default_namespace: Vec<String>,
    representations: Vec<Representation>,
}

#[derive(Deserialize)]
struct Representation {
    #[serde(default)]
    sql: String,
    #[serde(default)]
    dialect: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Schema {
    schema_id: i64,
    fields: Vec<Field>,
}

#[derive(Deserialize)]
struct Field {
    name: String,
    r#type: serde_json::Value,
}

pub(super) async fn describe(backend: &Backend, record: &Table) -> Result<TableSpec> {
    let file = Location::parse(record.parameter("metadata_location").unwrap_or_default())?;
    let damaged = |cause: &dyn std::fmt::Display| Error::corrupt(format!("{file}: {cause}"));
    let content = backend.storage.read(&file).await?;
    let metadata: serde_json::Result<Metadata> = if content.starts_with(&GZIP_MAGIC) {
        serde_json::from_reader(GzDecoder::new(&content[..]).take(MAX_METADATA_BYTES))
    } else {
        serde_json::from_slice(&content)
    };
    let Metadata { current_version_id, versions, schemas, mut properties } =
        metadata.map_err(|error| damaged(&error))?;
    let version = versions.into_iter().find(|version| version.version_id == current_version_id);
    let version = version.ok_or_else(|| damaged(&"its current version is missing"))?;
    let schema = schemas.into_iter().find(|schema| schema.schema_id == version.schema_id);
    let schema = schema.ok_or_else(|| damaged(&"its current schema is missing"))?;
    let texts = version.representations.into_iter();
    let text = texts.min_by_key(|text| !text.dialect.eq_ignore_ascii_case("spark"));
    let text = text.ok_or_else(|| damaged(&"it has no query"))?;

    // The entry has the types in Hive's words, and the file has the case of the names.
    let column = |(listed, field): (Column, Field)| {
        let is_local = field.r#type == "timestamp";
        let type_name = if is_local { "timestamp_ntz".into() } else { listed.type_name.clone() };
        Column { name: field.name, type_name, ..listed }
    };
    let listed = Columns::of(record, None)?.all.into_iter().map(|column| column.spec);
    let names = properties.remove("spark.query-column-names").unwrap_or_default();
    let mut query_columns: Vec<String> = names.split(',').map(str::to_owned).collect();
    // A name such as `max(a, b)` has a comma of its own.
    if names.is_empty() || query_columns.len() != schema.fields.len() {
        query_columns.clear();
    }
    let view = View {
        sql: text.sql,
        dialect: text.dialect.to_lowercase(),
        default_catalog: version.default_catalog.filter(|catalog| catalog != OWN_CATALOG),
        default_schema: schema_of(version.default_namespace),
        query_columns,
        settings: Vec::new(),
        follows_session: true,
    };
    Ok(TableSpec {
        comment: properties.remove(COMMENT),
        properties,
        view: Some(view),
        ..TableSpec::new(listed.zip(schema.fields).map(column).collect())
    })
}
