//! From rows to the bytes of one file.

mod hive_parquet;
mod orc;
mod parquet;
mod settings;
mod text;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, SchemaRef};
use datafusion::parquet::file::metadata::ParquetMetaData;
use lakeway_core::{Error, ErrorKind, Result, ResultExt};
use serde::{Deserialize, Serialize};

pub use self::orc::OrcCompression;
pub use self::settings::ParquetSettings;
use crate::Delimiters;

/// How new files are encoded.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Encoding {
    /// Parquet, with its compression, row group size and so on.
    Parquet(ParquetSettings),
    /// Parquet as every Hive reads it: instants as INT96, and decimals as bytes of a fixed length.
    HiveParquet(ParquetSettings),
    /// ORC, in Hive's calendar.
    Orc(OrcCompression),
    /// Hive's delimited text. A value that would not read back the same stops the write.
    Text(Delimiters),
}

impl Encoding {
    /// What a file's name ends in, after the dot.
    pub fn extension(&self) -> &'static str {
        match self {
            Self::Parquet(_) | Self::HiveParquet(_) => "parquet",
            Self::Orc(_) => "orc",
            Self::Text(_) => "txt",
        }
    }

    /// Refuses a column that these files cannot hold.
    pub fn check(&self, field: &Field) -> Result<()> {
        let checked = match self {
            Self::Parquet(_) | Self::HiveParquet(_) => Ok(()),
            Self::Orc(_) => orc::stored_type(field.data_type()).map(drop),
            Self::Text(delimiters) => delimiters.check(field.data_type()),
        };
        checked.context(|| format!("column `{}`", field.name()))
    }

    pub(super) fn encoder(&self, schema: &SchemaRef) -> Result<Box<dyn Encoder>> {
        schema.fields().iter().try_for_each(|field| self.check(field))?;
        Ok(match self {
            Self::Parquet(settings) => {
                Box::new(parquet::ParquetEncoder::new(schema, &settings.properties()?, None)?)
            }
            Self::HiveParquet(settings) => {
                Box::new(hive_parquet::HiveParquetEncoder::new(schema, &settings.properties()?)?)
            }
            Self::Orc(compression) => Box::new(orc::OrcEncoder::new(schema, *compression)?),
            Self::Text(delimiters) => Box::new(text::TextEncoder::new(delimiters.clone())),
        })
    }
}

pub(super) trait Encoder: Send {
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    /// The bytes that are ready, for the caller to take.
    fn output(&mut self) -> &mut Vec<u8>;

    /// About how many bytes the rows that it holds back will take in the file.
    fn pending_size(&self) -> usize {
        0
    }

    /// The memory that [`flush`](Self::flush) would free.
    fn buffered(&self) -> usize {
        0
    }

    /// Ends the row group or stripe.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Ends the file, and gives its footer if it is Parquet.
    fn finish(&mut self) -> Result<Option<ParquetMetaData>> {
        Ok(None)
    }
}

fn encoding_error(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::wrap(ErrorKind::Failed, error)
}
