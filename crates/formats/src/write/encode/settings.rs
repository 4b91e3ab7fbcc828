//! What a table asks of its Parquet files.

use datafusion::parquet::basic::{BrotliLevel, Compression, GzipLevel, ZstdLevel};
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::parquet::schema::types::ColumnPath;
use lakeway_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// The settings of new Parquet files. Those that are unset have the `parquet` crate's defaults.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ParquetSettings {
    /// By the name that Hive, Spark and Iceberg give it, in any case.
    pub codec: String,
    /// The codec's level.
    pub level: Option<u32>,
    /// The most bytes in a row group.
    pub row_group_bytes: Option<usize>,
    /// The most bytes in a page.
    pub page_bytes: Option<usize>,
    /// The most rows in a page.
    pub page_rows: Option<usize>,
    /// The most bytes in a dictionary.
    pub dictionary_bytes: Option<usize>,
    /// The paths of the columns that get a Bloom filter, with dots between names.
    pub bloom_filters: Vec<String>,
}

impl ParquetSettings {
    /// Refuses a codec or a level that cannot be written.
    pub fn new(codec: &str, level: Option<u32>) -> Result<Self> {
        parse_compression(codec, level)?;
        Ok(Self { codec: codec.to_owned(), level, ..Self::default() })
    }

    pub(super) fn properties(&self) -> Result<WriterProperties> {
        let mut builder = WriterProperties::builder()
            .set_compression(parse_compression(&self.codec, self.level)?)
            .set_max_row_group_bytes(self.row_group_bytes);
        if let Some(bytes) = self.page_bytes {
            builder = builder.set_data_page_size_limit(bytes);
        }
        if let Some(rows) = self.page_rows {
            builder = builder.set_data_page_row_count_limit(rows);
        }
        if let Some(bytes) = self.dictionary_bytes {
            builder = builder.set_dictionary_page_size_limit(bytes);
        }
        for column in &self.bloom_filters {
            let path = ColumnPath::new(column.split('.').map(str::to_owned).collect());
            builder = builder.set_column_bloom_filter_enabled(path, true);
        }
        Ok(builder.build())
    }
}

fn parse_compression(codec: &str, level: Option<u32>) -> Result<Compression> {
    let compression = match codec.trim().to_ascii_lowercase().as_str() {
        "none" | "uncompressed" => Ok(Compression::UNCOMPRESSED),
        "snappy" => Ok(Compression::SNAPPY),
        "lz4" => Ok(Compression::LZ4),
        "lz4_raw" | "lz4raw" => Ok(Compression::LZ4_RAW),
        "gzip" => level.map_or(Ok(GzipLevel::default()), GzipLevel::try_new).map(Compression::GZIP),
        "brotli" => {
            level.map_or(Ok(BrotliLevel::default()), BrotliLevel::try_new).map(Compression::BROTLI)
        }
        "zstd" => level
            .map_or(Ok(ZstdLevel::default()), |level| ZstdLevel::try_new(level.cast_signed()))
            .map(Compression::ZSTD),
        _ => return Err(Error::unsupported(format!("cannot write the compression `{codec}`"))),
    };
    compression.map_err(Error::invalid)
}
