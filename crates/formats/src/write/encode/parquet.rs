//! Parquet, by Arrow's writer.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::ArrowWriterOptions;
use datafusion::parquet::file::metadata::ParquetMetaData;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::parquet::schema::types::SchemaDescriptor;
use lakeway_core::Result;

use super::{Encoder, encoding_error};

pub(super) struct ParquetEncoder(ArrowWriter<Vec<u8>>);

impl ParquetEncoder {
    /// With the Parquet types `stored`, or else the usual ones for `schema`.
    pub(super) fn new(
        schema: &SchemaRef,
        properties: &WriterProperties,
        stored: Option<SchemaDescriptor>,
    ) -> Result<Self> {
        // Readers built on older Arrows fail on a stored schema that has view types.
        let options = ArrowWriterOptions::new()
            .with_properties(properties.clone())
            .with_skip_arrow_metadata(true);
        let options = stored.into_iter().fold(options, ArrowWriterOptions::with_parquet_schema);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), Arc::clone(schema), options);
        writer.map(Self).map_err(encoding_error)
    }
}

impl Encoder for ParquetEncoder {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.write(batch).map_err(encoding_error)
    }

    fn output(&mut self) -> &mut Vec<u8> {
        self.0.inner_mut()
    }

    fn pending_size(&self) -> usize {
        self.0.in_progress_size()
    }

    fn buffered(&self) -> usize {
        self.0.memory_size()
    }

    fn flush(&mut self) -> Result<()> {
        self.0.flush().map_err(encoding_error)
    }

    fn finish(&mut self) -> Result<Option<ParquetMetaData>> {
        let footer = self.0.finish().map_err(encoding_error)?;
        Ok(Some(footer.into_builder().set_page_index(None).build()))
    }
}
