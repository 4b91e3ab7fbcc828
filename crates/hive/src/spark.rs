//! What Spark keeps in a table's parameters: its data source, and its schema as JSON, which has the
//! case of names and the types that the metastore lacks.

use datafusion::arrow::datatypes::{DataType, Field};
use lakeway_core::types::{children, parse_type, type_name};
use lakeway_core::{Column, Error, Result};
use lakeway_metastore::{Parameters, Table};
use serde_json::{Map, Value, json};

use crate::columns::HiveColumn;
use crate::format::{PARQUET, is_true};

/// Every parameter of Spark's starts with this.
pub(crate) const PREFIX: &str = "spark.sql.";

const PROVIDER: &str = "spark.sql.sources.provider";
const SCHEMA: &str = "spark.sql.sources.schema";
const PARTITION_PROVIDER: &str = "spark.sql.partitionProvider";
const RAW_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

/// The longest value that every metastore's database can hold.
const MAX_PARAMETER_BYTES: usize = 4000;

/// The data source in lower case, unless it is a Hive SerDe table.
pub(crate) fn provider(table: &Table) -> Option<String> {
    let provider = table.parameter(PROVIDER)?.to_lowercase();
    // A source can also be named by its class or package.
    let is_class =
        ["org.apache.spark.sql.", "com.databricks.spark."].map(|p| provider.starts_with(p));
    let is_named =
        |name: &&str| is_class.contains(&true) && provider.split('.').any(|part| part == *name);
    let short = [PARQUET, "orc", "avro", "csv", "json", "text"].into_iter().find(is_named);
    short.map(str::to_owned).or(Some(provider).filter(|name| name != "hive"))
}

/// One of a data source's `OPTIONS`, which match without case.
pub(crate) fn option<'a>(table: &'a Table, name: &str) -> Option<&'a str> {
    let mut options = table.storage.serde.parameters.iter();
    options.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

/// The table's folder. For a data source, the metastore's own can be a placeholder.
pub(crate) fn location(table: &Table) -> Option<&str> {
    provider(table).and_then(|_| option(table, "path")).or(table.storage.location.as_deref())
}

/// Refuses the options that select files or change values.
pub(crate) fn check_options(table: &Table) -> Result<()> {
    let is_legacy =
        |name: &&str| option(table, name).is_some_and(|v| v.eq_ignore_ascii_case("legacy"));
    let selecting =
        ["pathGlobFilter", "modifiedBefore", "modifiedAfter", "positionalFieldMatching"]
            .into_iter();
    let mut refused = (selecting.filter(|name| option(table, name).is_some()))
        .chain(["datetimeRebaseMode", "int96RebaseMode"].into_iter().filter(is_legacy));
    if let Some(name) = refused.next() {
        return Err(Error::unsupported(format!("its option `{name}` is not supported")));
    }
    match location(table) {
        Some(path) if path.contains(['*', '?', '[', '{']) => {
            Err(Error::unsupported(format!("its path {path} is a pattern, which is not supported")))
        }
        _ => Ok(()),
    }
}

/// Whether files in subfolders are part of the table. Hive writes such files; Spark skips them.
pub(crate) fn reads_subfolders(table: &Table) -> bool {
    provider(table).is_none() || is_true(option(table, "recursiveFileLookup"))
}

/// Whether a partitioned table's partitions are its folders, unknown to the metastore.
pub(crate) fn has_unregistered_partitions(table: &Table) -> bool {
    provider(table).is_some() && table.parameter(PARTITION_PROVIDER) != Some("catalog")
}

pub(crate) fn is_bucketed(table: &Table) -> bool {
    table.parameters.contains_key(&format!("{SCHEMA}.numBuckets"))
}

/// The values of `spark.sql.sources.schema.<item>.0` and on, if `count` says how many there are.
fn numbered<'a>(table: &'a Table, count: &str, item: &str) -> Result<Option<Vec<&'a str>>> {
    let Some(count) = table.parameter(&format!("{SCHEMA}.{count}")) else { return Ok(None) };
    let value = |index| table.parameter(&format!("{SCHEMA}.{item}.{index}"));
    let values = count.parse::<usize>().ok().and_then(|count| (0..count).map(value).collect());
    values.map(Some).ok_or_else(|| damaged("a part is missing"))
}

pub(crate) fn partition_columns(table: &Table) -> Result<Vec<&str>> {
    Ok(numbered(table, "numPartCols", "partCol")?.unwrap_or_default())
}

/// Every column in Spark's schema, if the table has one.
pub(crate) fn columns(table: &Table) -> Result<Option<Vec<HiveColumn>>> {
    let text = match table.parameter(SCHEMA) {
        Some(text) => text.to_owned(),
        None => match numbered(table, "numParts", "part")? {
            Some(parts) => parts.concat(),
            None => return Ok(None),
        },
    };
    let schema: Value = serde_json::from_str(&text).map_err(damaged)?;
    let columns =
        schema["fields"].as_array().and_then(|fields| fields.iter().map(column).collect());
    columns.map(Some).ok_or_else(|| damaged("it is not a struct"))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::corrupt(format!("its parameter `{SCHEMA}` is damaged: {cause}"))
}

fn column(field: &Value) -> Option<HiveColumn> {
    let metadata = &field["metadata"];
    let type_name = match metadata[RAW_TYPE].as_str() {
        Some(raw) => raw.to_owned(),
        None => type_text(&field["type"])?,
    };
    let comment = metadata["comment"].as_str().map(str::to_owned);
    let mut column =
        HiveColumn::new(Column { comment, ..Column::new(field["name"].as_str()?, type_name) });
    if has_key(field, "__COLLATIONS") {
        column.obstacle = Some("it has a collation".into());
    } else if has_key(field, "EXISTS_DEFAULT") || has_key(field, "CURRENT_DEFAULT") {
        column.obstacle = Some("it has a DEFAULT".into());
    }
    Some(column)
}

fn has_key(value: &Value, key: &str) -> bool {
    match value {
        Value::Object(map) => map.contains_key(key) || map.values().any(|v| has_key(v, key)),
        Value::Array(items) => items.iter().any(|item| has_key(item, key)),
        _ => false,
    }
}

fn type_text(json: &Value) -> Option<String> {
    let text = match (json.as_str(), json["type"].as_str()) {
        (Some(name), _) if name.contains("char") => return Some(name.to_owned()),
        (Some(name), _) => name.to_owned(),
        (_, Some("udt")) => type_text(&json["sqlType"])?,
        (_, Some("array")) => format!("array<{}>", type_text(&json["elementType"])?),
        (_, Some("map")) => {
            format!("map<{},{}>", type_text(&json["keyType"])?, type_text(&json["valueType"])?)
        }
        (_, Some("struct")) => {
            let field = |field: &Value| {
                let name = field["name"].as_str()?.replace('`', "``");
                Some(format!("`{name}`:{}", type_text(&field["type"])?))
            };
            let fields: Option<Vec<String>> =
                json["fields"].as_array()?.iter().map(field).collect();
            format!("struct<{}>", fields?.join(","))
        }
        _ => return None,
    };
    let has_length = text.contains("char(");
    let canonical = parse_type(&text).and_then(|parsed| type_name(&parsed));
    Some(canonical.ok().filter(|_| !has_length).unwrap_or(text))
}

/// Records `columns`, of which the last `key_count` partition the table, as Spark does.
pub(crate) fn set_schema(
    parameters: &mut Parameters,
    columns: &[HiveColumn],
    key_count: usize,
) -> Result<()> {
    let field = |column: &HiveColumn| {
        let mut metadata = Map::new();
        if let Some(comment) = &column.spec.comment {
            metadata.insert("comment".into(), comment.as_str().into());
        }
        if column.sizes().iter().any(Option::is_some) {
            metadata.insert(RAW_TYPE.into(), column.spark_type().into());
        }
        field_json(&column.spec.field()?, metadata)
    };
    let fields: Vec<Value> = columns.iter().map(field).collect::<Result<_>>()?;
    let text = json!({"type": "struct", "fields": fields}).to_string();
    if text.len() <= MAX_PARAMETER_BYTES {
        parameters.insert(SCHEMA.into(), text);
    } else {
        let (mut parts, mut rest) = (Vec::new(), text.as_str());
        while !rest.is_empty() {
            let (part, after) = rest.split_at(rest.floor_char_boundary(MAX_PARAMETER_BYTES));
            parts.push(part);
            rest = after;
        }
        set_numbered(parameters, "numParts", "part", &parts);
    }
    let keys = columns[columns.len() - key_count..].iter().map(|key| key.spec.name.as_str());
    if key_count > 0 {
        set_numbered(parameters, "numPartCols", "partCol", &keys.collect::<Vec<_>>());
    }
    Ok(())
}

/// Makes `table` one of Spark's own, as `USING` does.
pub(crate) fn set_provider(table: &mut Table, source: &str) {
    table.parameters.insert(PROVIDER.into(), source.into());
    if !table.partition_keys.is_empty() {
        table.parameters.insert(PARTITION_PROVIDER.into(), "catalog".into());
    }
    let path = table.storage.location.clone().map(|location| ("path".to_owned(), location));
    table.storage.serde.parameters.extend(path);
}

fn set_numbered(parameters: &mut Parameters, count: &str, item: &str, values: &[&str]) {
    parameters.insert(format!("{SCHEMA}.{count}"), values.len().to_string());
    for (index, value) in values.iter().enumerate() {
        parameters.insert(format!("{SCHEMA}.{item}.{index}"), (*value).to_owned());
    }
}

fn field_json(field: &Field, metadata: Map<String, Value>) -> Result<Value> {
    let data_type = type_json(field.data_type())?;
    Ok(json!({"name": field.name(), "type": data_type, "nullable": true, "metadata": metadata}))
}

fn type_json(data_type: &DataType) -> Result<Value> {
    Ok(match (data_type, children(data_type)) {
        (DataType::Struct(_), fields) => {
            let fields = fields.iter().map(|field| field_json(field, Map::new()));
            json!({"type": "struct", "fields": fields.collect::<Result<Vec<_>>>()?})
        }
        (_, [element]) => json!({
            "type": "array", "elementType": type_json(element.data_type())?, "containsNull": true,
        }),
        (_, [key, value]) => json!({
            "type": "map", "keyType": type_json(key.data_type())?,
            "valueType": type_json(value.data_type())?, "valueContainsNull": true,
        }),
        (DataType::Int8, _) => "byte".into(),
        (DataType::Int16, _) => "short".into(),
        (DataType::Int32, _) => "integer".into(),
        (DataType::Int64, _) => "long".into(),
        _ => type_name(data_type)?.into(),
    })
}

#[cfg(test)]
mod tests {
    use lakeway_core::ErrorKind;

    use super::*;

    #[test]
    fn a_long_schema_is_split_between_characters_and_joined_again() {
        let column = |index| Column {
            comment: Some("北京".repeat(20)),
            ..Column::new(format!("Col{index}"), "map<string,struct<A:array<bigint>>>")
        };
        let written: Vec<HiveColumn> = (0..50).map(column).map(HiveColumn::new).collect();
        let mut table = Table::default();
        set_schema(&mut table.parameters, &written, 0).unwrap();

        assert!(table.parameters.values().all(|value| value.len() <= MAX_PARAMETER_BYTES));
        assert_eq!(columns(&table).unwrap().unwrap(), written);

        table.parameters.remove(&format!("{SCHEMA}.part.1"));
        assert_eq!(columns(&table).unwrap_err().kind(), ErrorKind::Corrupt);
    }
}
