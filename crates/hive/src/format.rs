//! Which format a table or a partition is in, and which tables are more than their files.

use lakeway_core::{Error, Result};
use lakeway_metastore::{SerDe, StorageDescriptor, Table, TableType};

use crate::spark;

pub(crate) const PARQUET: &str = "parquet";

const PARQUET_INPUT: &str = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat";
const PARQUET_OUTPUT: &str = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat";
const PARQUET_SERDE: &str = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe";

/// The names that Hive before 0.13, and Impala, gave the same classes.
const OLD_PARQUET_INPUTS: [&str; 2] =
    ["parquet.hive.DeprecatedParquetInputFormat", "parquet.hive.MapredParquetInputFormat"];
const OLD_PARQUET_SERDE: &str = "parquet.hive.serde.ParquetHiveSerDe";

/// The word after `STORED AS`, by the end of the input format's class.
const STORED_AS: [(&str, &str); 5] = [
    (".TextInputFormat", "textfile"),
    (".OrcInputFormat", "orc"),
    (".AvroContainerInputFormat", "avro"),
    (".SequenceFileInputFormat", "sequencefile"),
    (".RCFileInputFormat", "rcfile"),
];

/// A descriptor of Parquet files, without columns or a location.
pub(crate) fn parquet_storage() -> StorageDescriptor {
    StorageDescriptor {
        input_format: Some(PARQUET_INPUT.into()),
        output_format: Some(PARQUET_OUTPUT.into()),
        serde: SerDe {
            name: None,
            library: Some(PARQUET_SERDE.into()),
            parameters: [("serialization.format".into(), "1".into())].into(),
        },
        ..StorageDescriptor::default()
    }
}

/// The format as `STORED AS` names it, or else by its classes. Parquet is matched exactly, since
/// Hudi's and others' classes of like names select among the files.
pub(crate) fn stored_as(storage: &StorageDescriptor) -> String {
    let input = storage.input_format.as_deref().unwrap_or("no input format");
    let serde = storage.serde.library.as_deref().unwrap_or("no SerDe");
    if (input == PARQUET_INPUT || OLD_PARQUET_INPUTS.contains(&input))
        && [PARQUET_SERDE, OLD_PARQUET_SERDE].contains(&serde)
    {
        return PARQUET.into();
    }
    match STORED_AS.iter().find(|(class, _)| input.ends_with(class)) {
        Some((_, name)) => (*name).into(),
        None => format!("{input} with {serde}"),
    }
}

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

/// Refuses a table whose rows are not simply those of the Parquet files in its folders.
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
        "iceberg" => Err(iceberg_needs_hybrid()),
        "delta" => refuse("it is a Delta Lake table"),
        "hudi" | "org.apache.hudi" => refuse("it is a Hudi table"),
        "paimon" => refuse("it is a Paimon table"),
        "hive" => check_parquet(&table.storage),
        PARQUET => spark::check_options(table),
        other => Err(only_parquet(&format!("it is a Spark table using {other}"))),
    }
}

pub(crate) fn check_parquet(storage: &StorageDescriptor) -> Result<()> {
    match stored_as(storage).as_str() {
        PARQUET => Ok(()),
        other => Err(only_parquet(&format!("it is stored as {other}"))),
    }
}

pub(crate) fn only_parquet(instead: &str) -> Error {
    Error::unsupported(format!("{instead}, and only Parquet is supported"))
}
