//! `CREATE TABLE` as Gravitino's request.

use std::collections::BTreeMap;

use lakeway_core::{Column, PartitionField, RowFormat, TableSpec, Transform};
use serde_json::{Value, json};

use super::Format;
use super::types::gravitino_type;

type Strings = BTreeMap<String, String>;

pub(crate) fn new_table(format: Format, name: &str, spec: &TableSpec) -> Option<Value> {
    let understood = TableSpec {
        partitioning: spec.partitioning.clone(),
        provider: spec.provider.clone(),
        stored_as: spec.stored_as.clone(),
        external: spec.external,
        comment: spec.comment.clone(),
        location: spec.location.clone(),
        properties: spec.properties.clone(),
        row_format: spec.row_format.clone(),
        ..TableSpec::new(spec.columns.clone())
    };
    if understood != *spec || spec.arrow_schema().is_err() {
        return None;
    }
    let mut properties = spec.properties.clone();
    // The server derives Iceberg's property from a field of the request.
    let distribution = properties.remove("write.distribution-mode");
    if properties.keys().any(|key| format.reserves(key)) {
        return None;
    }
    properties.extend(spec.location.clone().map(|location| ("location".to_owned(), location)));
    let is_plain = spec.stored_as.is_none() && spec.row_format == RowFormat::default();
    let mut columns: Vec<&Column> = spec.columns.iter().collect();
    match (format, spec.provider.as_deref()) {
        (Format::Hive, _) => {
            properties.extend(hive_properties(spec)?);
            columns = hive_columns(spec)?;
        }
        (Format::Iceberg, Some(files @ ("parquet" | "orc" | "avro"))) if is_plain => {
            properties.insert("write.format.default".to_owned(), files.to_owned());
        }
        (Format::Iceberg, None | Some("iceberg")) | (Format::Other, None) if is_plain => {}
        _ => return None,
    }
    let column = |column: &Column| {
        Some(json!({
            "name": column.name,
            "type": gravitino_type(format, &column.type_name)?,
            "comment": column.comment,
            "nullable": column.nullable,
        }))
    };
    let partitioning = spec.partitioning.iter().map(|field| partition(spec, field));
    let mut request = json!({
        "name": name,
        "columns": columns.into_iter().map(column).collect::<Option<Vec<_>>>()?,
        "comment": spec.comment,
        "properties": properties,
        "partitioning": partitioning.collect::<Option<Vec<_>>>()?,
    });
    match (distribution.as_deref(), spec.partitioning.is_empty()) {
        (None, _) => {}
        (Some("none"), true) if format == Format::Iceberg => {}
        (Some(mode @ ("hash" | "range")), false) if format == Format::Iceberg => {
            request["distribution"] = json!({ "strategy": mode, "number": 0, "funcArgs": [] });
        }
        _ => return None,
    }
    Some(request)
}

fn partition(spec: &TableSpec, field: &PartitionField) -> Option<Value> {
    let path = [&spec.columns[spec.column_index(&field.column).ok()?].name];
    let simple = |strategy| json!({ "strategy": strategy, "fieldName": path });
    Some(match field.transform {
        Transform::Identity => simple("identity"),
        Transform::Year => simple("year"),
        Transform::Month => simple("month"),
        Transform::Day => simple("day"),
        Transform::Hour => simple("hour"),
        Transform::Bucket(count) => {
            json!({ "strategy": "bucket", "numBuckets": count, "fieldNames": [path] })
        }
        Transform::Truncate(width) => {
            json!({ "strategy": "truncate", "width": width, "fieldName": path })
        }
    })
}

/// The columns, with those that partition the table last.
fn hive_columns(spec: &TableSpec) -> Option<Vec<&Column>> {
    let key = |field: &PartitionField| {
        let column = &spec.columns[spec.column_index(&field.column).ok()?];
        let is_simple = !column.field().ok()?.data_type().is_nested();
        (is_simple && field.transform == Transform::Identity).then_some(column)
    };
    let keys: Vec<&Column> = spec.partitioning.iter().map(key).collect::<Option<_>>()?;
    let stored: Vec<&Column> =
        spec.columns.iter().filter(|column| !keys.contains(column)).collect();
    let fits = |column: &Column| column.nullable && !column.name.contains(',');
    (!stored.is_empty() && spec.columns.iter().all(fits)).then(|| [stored, keys].concat())
}

/// As with the Spark connector, `USING parquet` and `USING orc` make Hive SerDe tables.
fn hive_properties(spec: &TableSpec) -> Option<Strings> {
    let rows = &spec.row_format;
    let is_plain = *rows == RowFormat::default();
    let files = match (spec.provider.as_deref(), spec.stored_as.as_deref()) {
        (None, None) if is_plain => "parquet",
        (Some(files @ ("parquet" | "orc")), None) if is_plain => files,
        (None | Some("hive"), None) => "textfile",
        (
            None | Some("hive"),
            Some(files @ ("parquet" | "orc" | "avro" | "textfile" | "sequencefile" | "rcfile")),
        ) => files,
        _ => return None,
    };
    // As in Spark, a folder that the user chose is never deleted with its table.
    let table_type = match (&spec.location, spec.external) {
        (Some(_), _) => "EXTERNAL_TABLE",
        (None, false) => "MANAGED_TABLE",
        (None, true) => return None,
    };
    let named = [
        ("format", Some(files.to_uppercase())),
        ("table-type", Some(table_type.to_owned())),
        ("serde-lib", rows.serde.clone()),
        ("input-format", rows.input_format.clone()),
        ("output-format", rows.output_format.clone()),
    ];
    let named = named.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
    let parameters = rows.properties.iter();
    Some(
        named.chain(parameters.map(|(k, v)| (format!("serde.parameter.{k}"), v.clone()))).collect(),
    )
}
