//! The Java classes by which a metastore names a format, to and from `STORED AS` and `USING`.

use lakeway_core::{Error, Result, RowFormat, TableSpec};
use lakeway_metastore::{SerDe, StorageDescriptor, Table};

use super::{PARQUET, iceberg_needs_hybrid};
use crate::spark;

const LAZY_SERDE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";
const TEXT_INPUT: &str = "org.apache.hadoop.mapred.TextInputFormat";
const TEXT_OUTPUT: &str = "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat";

/// What Spark records for a source that Hive cannot read.
const OPAQUE_CLASSES: [&str; 3] = [
    "org.apache.hadoop.mapred.SequenceFileInputFormat",
    "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat",
    LAZY_SERDE,
];

/// A format that can be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Parquet,
    Orc,
    Avro,
    Delimited,
    OpenCsv,
    Json,
}

/// Classes are matched exactly, since Hudi's and others' of like names select among the files.
struct Classes {
    kind: Kind,
    stored_as: &'static str,
    /// The first is the one that is written; the rest are older or other names.
    inputs: &'static [&'static str],
    serdes: &'static [&'static str],
    output: &'static str,
}

const FORMATS: [Classes; 6] = [
    Classes {
        kind: Kind::Parquet,
        stored_as: PARQUET,
        inputs: &[
            "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
            "parquet.hive.DeprecatedParquetInputFormat",
            "parquet.hive.MapredParquetInputFormat",
        ],
        serdes: &[
            "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
            "parquet.hive.serde.ParquetHiveSerDe",
        ],
        output: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
    },
    Classes {
        kind: Kind::Orc,
        stored_as: "orc",
        inputs: &["org.apache.hadoop.hive.ql.io.orc.OrcInputFormat"],
        serdes: &["org.apache.hadoop.hive.ql.io.orc.OrcSerde"],
        output: "org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",
    },
    Classes {
        kind: Kind::Avro,
        stored_as: "avro",
        inputs: &["org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat"],
        serdes: &["org.apache.hadoop.hive.serde2.avro.AvroSerDe"],
        output: "org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat",
    },
    Classes {
        kind: Kind::Delimited,
        stored_as: "textfile",
        inputs: &[TEXT_INPUT],
        serdes: &[LAZY_SERDE],
        output: TEXT_OUTPUT,
    },
    Classes {
        kind: Kind::OpenCsv,
        stored_as: "textfile",
        inputs: &[TEXT_INPUT],
        serdes: &["org.apache.hadoop.hive.serde2.OpenCSVSerde"],
        output: TEXT_OUTPUT,
    },
    Classes {
        kind: Kind::Json,
        stored_as: "jsonfile",
        inputs: &[TEXT_INPUT],
        serdes: &[
            "org.apache.hadoop.hive.serde2.JsonSerDe",
            "org.apache.hive.hcatalog.data.JsonSerDe",
            "org.openx.data.jsonserde.JsonSerDe",
        ],
        output: TEXT_OUTPUT,
    },
];

impl Kind {
    pub(crate) fn of(storage: &StorageDescriptor) -> Option<Self> {
        let (input, serde) = (storage.input_format.as_deref()?, storage.serde.library.as_deref()?);
        let mut formats = FORMATS.iter();
        formats.find(|f| f.inputs.contains(&input) && f.serdes.contains(&serde)).map(|f| f.kind)
    }
}

fn by_input(storage: &StorageDescriptor) -> Option<&'static Classes> {
    let input = storage.input_format.as_deref()?;
    FORMATS.iter().find(|format| format.inputs.contains(&input))
}

/// The format as `STORED AS` names it, or else by its classes.
pub(crate) fn stored_as(storage: &StorageDescriptor) -> String {
    let input = storage.input_format.as_deref().unwrap_or("no input format");
    match by_input(storage) {
        Some(format) => format.stored_as.into(),
        None if input.ends_with(".SequenceFileInputFormat") => "sequencefile".into(),
        None if input.ends_with(".RCFileInputFormat") => "rcfile".into(),
        None => format!("{input} with {}", storage.serde.library.as_deref().unwrap_or("no SerDe")),
    }
}

/// The refusal of a format that has no [`Kind`].
pub(super) fn unknown(storage: &StorageDescriptor) -> Error {
    let input = storage.input_format.as_deref().unwrap_or("no input format");
    let serde = storage.serde.library.as_deref().unwrap_or("no SerDe");
    Error::unsupported(format!("it is stored as {input} with {serde}, which is not supported"))
}

/// Spark's source, if `spec` asks for one of Spark's own tables.
pub(crate) fn data_source(spec: &TableSpec) -> Option<&str> {
    spec.provider.as_deref().filter(|provider| *provider != "hive")
}

/// The classes and SerDe parameters of a new table, without columns or a location.
pub(crate) fn storage_for(spec: &TableSpec) -> Result<StorageDescriptor> {
    let row = &spec.row_format;
    let has_classes = row.serde.is_some() || row.input_format.is_some();
    let name = match (data_source(spec), spec.stored_as.as_deref()) {
        (Some("iceberg"), _) | (_, Some("iceberg")) => return Err(iceberg_needs_hybrid()),
        (Some(source), stored_as) if stored_as.is_some() || has_classes => {
            return Err(Error::invalid(format!(
                "USING {source} cannot be combined with STORED AS or ROW FORMAT"
            )));
        }
        (Some(source @ (PARQUET | "orc" | "avro" | "csv" | "json" | "text")), _) => source,
        (Some(other), _) => {
            return Err(Error::unsupported(format!("USING {other} is not supported")));
        }
        (None, Some(name @ ("parquetfile" | "orcfile" | "avrofile"))) => {
            name.trim_end_matches("file")
        }
        (None, Some(name)) => name,
        (None, None) if spec.provider.is_none() && *row == RowFormat::default() => PARQUET,
        (None, None) => "textfile",
    };
    let [input, output, serde] = match FORMATS.iter().find(|format| format.stored_as == name) {
        Some(format) => [format.inputs[0], format.output, format.serdes[0]],
        None if data_source(spec).is_some() => OPAQUE_CLASSES,
        None => return Err(Error::unsupported(format!("STORED AS {name} is not supported"))),
    };
    let mut parameters = row.properties.clone();
    if parameters.keys().any(|key| key.eq_ignore_ascii_case("fileFormat")) {
        return Err(Error::unsupported("the option `fileFormat` is not supported; use STORED AS"));
    }
    // Hive 2 and Hive 3 each know only their own spelling.
    let spellings = ["collection.delim", "colelction.delim"];
    if let Some(value) = spellings.iter().find_map(|key| parameters.get(*key)).cloned() {
        parameters.extend(spellings.map(|key| (key.to_owned(), value.clone())));
    }
    parameters.entry("serialization.format".into()).or_insert_with(|| "1".into());
    let class = |given: &Option<String>, usual: &str| given.clone().or_else(|| Some(usual.into()));
    Ok(StorageDescriptor {
        input_format: class(&row.input_format, input),
        output_format: class(&row.output_format, output),
        serde: SerDe { name: None, library: class(&row.serde, serde), parameters },
        ..StorageDescriptor::default()
    })
}

/// What [`stored_as`], or Spark's source, does not say of a table's format.
pub(crate) fn row_format(table: &Table) -> RowFormat {
    let storage = &table.storage;
    let mut properties = storage.serde.parameters.clone();
    properties.retain(|key, value| (key.as_str(), value.as_str()) != ("serialization.format", "1"));
    if spark::provider(table).is_some() {
        properties.retain(|key, _| !key.eq_ignore_ascii_case("path"));
        return RowFormat { properties, ..RowFormat::default() };
    }
    let usual = by_input(storage);
    let is_usual = |serde: &String| usual.is_some_and(|usual| usual.serdes[0] == serde);
    RowFormat {
        serde: storage.serde.library.clone().filter(|s| !is_usual(s) || !properties.is_empty()),
        input_format: storage.input_format.clone().filter(|_| usual.is_none()),
        output_format: storage.output_format.clone().filter(|_| usual.is_none()),
        properties,
    }
}
