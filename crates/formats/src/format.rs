//! The encodings of data files.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use lakeway_core::types::children;
use lakeway_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// How a data file is encoded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum FileFormat {
    /// Apache Parquet.
    Parquet,
    /// Apache ORC.
    Orc,
    /// An Apache Avro container.
    Avro,
    /// A row on each line, compressed as the file's extension says.
    Text(Arc<TextFormat>),
}

/// How to read a text file, which says nothing of itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TextFormat {
    /// How a line holds a row.
    pub syntax: Syntax,
    /// How many of the table's columns, from the first, a line holds.
    pub columns: usize,
    /// Lines to skip at the start of each file.
    pub header_lines: usize,
    /// Lines to skip at the end of each file.
    pub footer_lines: usize,
    /// The character set, unless it is UTF-8.
    pub charset: Option<String>,
    /// The zone of timestamps that name none, unless it is that of the file's clock.
    pub time_zone: Option<String>,
}

/// How a line of text holds a row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Syntax {
    /// Hive's `LazySimpleSerDe`.
    Delimited(Delimiters),
    /// Hive's `OpenCSVSerde`.
    OpenCsv(Quoting),
    /// Spark's `csv` source.
    SparkCsv {
        /// Its special characters.
        quoting: Quoting,
        /// The text that stands for NULL.
        null: String,
    },
    /// Hive's JSON SerDes, whose keys match without case.
    HiveJson,
    /// Spark's `json` source.
    SparkJson,
}

/// The special characters of CSV.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quoting {
    /// Between fields.
    pub separator: u8,
    /// Around a field.
    pub quote: u8,
    /// Before a quote that is part of a value.
    pub escape: u8,
}

/// The special bytes of Hive's delimited text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delimiters {
    /// Between columns, and then between the items at each depth. A map takes two.
    pub separators: Vec<u8>,
    /// Makes the next byte part of a value.
    pub escape: Option<u8>,
    /// The text that stands for NULL.
    pub null: Vec<u8>,
    /// Whether the last field of a row or struct runs to its end.
    pub last_takes_rest: bool,
}

impl Delimiters {
    /// Refuses the type of a column that delimited text cannot hold.
    pub fn check(&self, data_type: &DataType) -> Result<()> {
        self.check_at(data_type, 1)
    }

    fn check_at(&self, data_type: &DataType, level: usize) -> Result<()> {
        let inner = children(data_type);
        let is_map = matches!(data_type, DataType::Map(..));
        if level > self.separators.len() {
            return Err(Error::unsupported("it nests deeper than Hive has delimiters for"));
        } else if is_map && inner[0].data_type().is_nested() {
            return Err(Error::unsupported("delimited text cannot hold a map with nested keys"));
        }
        let level = level + 1 + usize::from(is_map);
        inner.iter().try_for_each(|field| self.check_at(field.data_type(), level))
    }
}
