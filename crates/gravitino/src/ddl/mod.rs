//! DDL as Gravitino's requests. Each function gives `None` for what the server cannot express, or
//! would store with another meaning.

mod alter;
mod create;
mod types;

use lakeway_core::{Error, Result, SchemaChange, SchemaSpec};
use serde_json::{Value, json};

pub(crate) use self::alter::{rename, table_updates};
pub(crate) use self::create::new_table;

/// The property by which the server knows a schema or a table again, with its owner and grants.
pub(crate) const IDENTIFIER: &str = "gravitino.identifier";

/// The kind of tables that the server keeps in a catalog.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Hive,
    Iceberg,
    /// Those of a SQL database, or of a provider that the application added.
    Other,
}

impl Format {
    /// The table properties that the server refuses, or takes for something else.
    fn reserves(self, key: &str) -> bool {
        let reserved: &[&str] = match self {
            Self::Hive => &[
                "EXTERNAL",
                "format",
                "input-format",
                "numFiles",
                "output-format",
                "serde-lib",
                "serde-name",
                "table-type",
                "totalSize",
                "transient_lastDdlTime",
                // These would make it pass for another engine's table.
                "metadata_location",
                "table_type",
                "transactional",
            ],
            Self::Iceberg => &[
                "cherry-pick-snapshot-id",
                "creator",
                "current-snapshot-id",
                "format",
                "identifier-fields",
                "provider",
                "sort-order",
                "write.distribution-mode",
            ],
            Self::Other => return false,
        };
        let is_engines = key.starts_with("serde.parameter.") || key.starts_with("spark.sql.");
        ["comment", "location"].iter().chain(reserved).any(|name| name.eq_ignore_ascii_case(key))
            || (self == Self::Hive && is_engines)
    }
}

/// Whoever sets [`IDENTIFIER`] on the backend takes over another table's entry on the server.
pub(crate) fn check_properties<'a>(keys: impl IntoIterator<Item = &'a String>) -> Result<()> {
    match keys.into_iter().any(|key| key.trim() == IDENTIFIER) {
        true => Err(Error::invalid(format!("the property `{IDENTIFIER}` is Gravitino's own"))),
        false => Ok(()),
    }
}

/// The request for a table that any catalog can hold, but for its name.
pub(crate) fn placeholder() -> Value {
    json!({ "columns": [{ "name": "id", "type": "integer", "nullable": true }], "properties": {} })
}

pub(crate) fn new_schema(name: &str, spec: SchemaSpec) -> Value {
    let mut properties = spec.properties;
    properties.extend(spec.location.map(|location| ("location".to_owned(), location)));
    json!({ "name": name, "comment": spec.comment, "properties": properties })
}

pub(crate) fn schema_updates(change: &SchemaChange) -> Vec<Value> {
    match change {
        SchemaChange::SetProperties(properties) => {
            properties.iter().map(|(key, value)| set_property(key, value)).collect()
        }
        SchemaChange::RemoveProperties(keys) => {
            keys.iter().map(|key| remove_property(key)).collect()
        }
    }
}

fn set_property(key: &str, value: &str) -> Value {
    json!({ "@type": "setProperty", "property": key, "value": value })
}

fn remove_property(key: &str) -> Value {
    json!({ "@type": "removeProperty", "property": key })
}
