//! Which format a table or a partition is in, and which tables are more than their files.

pub(crate) mod avro;
mod classes;
mod encoding;
mod text;

use std::sync::Arc;

use lakeway_core::{Error, Result};
use lakeway_formats::{FileFormat, Syntax};
use lakeway_metastore::{StorageDescriptor, Table, TableType};

pub(crate) use self::classes::{Kind, data_source, row_format, storage_for, stored_as};
pub(crate) use self::encoding::{check_codec, encoding};
use self::text::SerdeProperties;
use crate::spark;

pub(crate) const PARQUET: &str = "parquet";

/// `USING`, in lower case: the table format, Spark's data source, or `hive`.
pub(crate) fn provider(table: &Table) -> String {
    let input = table.storage.input_format.as_deref().unwrap_or_default().to_lowercase();
    let declared = table.parameter("table_type").unwrap_or_default().to_lowercase();
    if ["iceberg", "paimon", "delta", "hudi"].contains(&declared.as_str()) {
        declared
    } else if input.contains("hoodie") || input.contains(".hudi.") {
        "hudi".into()
    } else {
        spark::provider(table).unwrap_or_else(|| "hive".into())
    }
}

pub(crate) fn is_true(value: Option<&str>) -> bool {
    value.is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
}

/// Refuses what only another catalog or engine can even drop properly.
pub(crate) fn check_is_hive_table(table: &Table) -> Result<()> {
    if table.is_iceberg() {
        return Err(iceberg_needs_hybrid());
    }
    match (&table.table_type, table.parameter("storage_handler")) {
        (TableType::View, _) => {
            Err(Error::unsupported("it is a view, and views are not supported"))
        }
        (TableType::Other(kind), _) => {
            Err(Error::unsupported(format!("it is a {kind}, which is not supported")))
        }
        (_, Some(handler)) => Err(Error::unsupported(format!(
            "it belongs to the storage handler {handler}, which is not supported"
        ))),
        (TableType::Managed | TableType::External, None) => Ok(()),
    }
}

pub(crate) fn iceberg_needs_hybrid() -> Error {
    Error::unsupported("an Iceberg table needs a `hybrid` or `iceberg` catalog; this one is `hive`")
}

/// Refuses a table whose rows are not simply those of the files in its folders.
pub(crate) fn check_readable(table: &Table) -> Result<()> {
    check_is_hive_table(table)?;
    let refuse = |what: &str| Err(Error::unsupported(format!("{what}, which is not supported")));
    // Hive reads these keys in any case.
    let is_set = |wanted: &str| {
        let mut entries = table.parameters.iter().chain(&table.storage.serde.parameters);
        entries.any(|(key, value)| key.eq_ignore_ascii_case(wanted) && is_true(Some(value)))
    };
    match provider(table).as_str() {
        _ if is_set("transactional") => refuse("it is a transactional (ACID) table"),
        _ if is_set("parquet.column.index.access") => {
            refuse("it matches columns by position (`parquet.column.index.access`)")
        }
        _ if is_set("orc.force.positional.evolution") => {
            refuse("it matches columns by position (`orc.force.positional.evolution`)")
        }
        "iceberg" => Err(iceberg_needs_hybrid()),
        "delta" => refuse("it is a Delta Lake table"),
        "hudi" | "org.apache.hudi" => refuse("it is a Hudi table"),
        "paimon" => refuse("it is a Paimon table"),
        "hive" => Ok(()),
        _ => spark::check_options(table),
    }
}

/// The format of the files of a table that stores so many `columns`, or of the partition that has
/// this `storage`. In Spark's own tables, what the metastore says of formats means nothing.
pub(crate) fn file_format(
    table: &Table,
    storage: &StorageDescriptor,
    columns: usize,
) -> Result<FileFormat> {
    let text = match spark::provider(table).as_deref() {
        Some(PARQUET) => return Ok(FileFormat::Parquet),
        Some("orc") => return Ok(FileFormat::Orc),
        Some("avro") => return Ok(FileFormat::Avro),
        Some(source @ ("csv" | "json" | "text")) => text::spark_format(table, source, columns)?,
        Some(other) => {
            let message = format!("it is a Spark table using {other}, which is not supported");
            return Err(Error::unsupported(message));
        }
        None => {
            let properties = SerdeProperties::new(table, storage);
            let syntax = match Kind::of(storage).ok_or_else(|| classes::unknown(storage))? {
                Kind::Parquet => return Ok(FileFormat::Parquet),
                Kind::Orc => return Ok(FileFormat::Orc),
                Kind::Avro => return Ok(FileFormat::Avro),
                Kind::Delimited => properties.delimited(),
                Kind::OpenCsv => properties.open_csv()?,
                Kind::Json => Syntax::HiveJson,
            };
            properties.text_format(syntax, columns)?
        }
    };
    Ok(FileFormat::Text(Arc::new(text)))
}
