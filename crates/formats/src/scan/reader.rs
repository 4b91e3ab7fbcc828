//! The bytes of one Parquet file, from the catalog's own store.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::ParquetFileReaderFactory;
use datafusion::error::Result as DataFusionResult;
use datafusion::parquet::arrow::arrow_reader::ArrowReaderOptions;
use datafusion::parquet::arrow::async_reader::AsyncFileReader;
use datafusion::parquet::errors::{ParquetError, Result};
use datafusion::parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::ahead::Ahead;
use super::footer::Footer;
use crate::decode::Source;

#[derive(Debug, Clone)]
pub(super) struct FileReader {
    bytes: Source,
    footer: Arc<Footer>,
    /// The part of the file whose row groups it is to read.
    share: Range<u64>,
    ahead: Arc<Ahead>,
    last_group: Option<usize>,
}

impl FileReader {
    pub(super) fn new(
        bytes: Source,
        footer: Arc<Footer>,
        share: Range<u64>,
        ahead: Arc<Ahead>,
    ) -> Self {
        Self { bytes, footer, share, ahead, last_group: None }
    }

    /// Once two row groups in a row are read, fetches the same columns of the next.
    fn look_ahead(&mut self, ranges: &[Range<u64>]) -> Option<()> {
        let (file, groups) = (&self.bytes.file, self.footer.metadata.row_groups());
        let is_read = |chunk: &ColumnChunkMetaData| {
            extent(chunk).is_some_and(|extent| ranges.iter().any(|r| extent.contains(&r.start)))
        };
        let number = groups.iter().position(|group| group.columns().iter().any(is_read))?;
        let is_in_order = self.last_group.replace(number).is_some_and(|last| last + 1 == number);
        let next = groups.get(number + 1).filter(|_| is_in_order)?.columns();
        let pairs = groups[number].columns().iter().zip(next);
        let wanted = pairs.filter(|(read, _)| is_read(read)).filter_map(|(_, next)| extent(next));
        if self.share.contains(&extent(next.first()?)?.start) {
            self.ahead.fetch(file.clone(), wanted.filter(|range| range.end <= file.size).collect());
        }
        Some(())
    }
}

fn extent(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
    let end = start.checked_add(chunk.compressed_size())?;
    Some(start.try_into().ok()?..end.try_into().ok()?)
}

impl ParquetFileReaderFactory for FileReader {
    fn create_reader(
        &self,
        _partition: usize,
        _file: PartitionedFile,
        _metadata_size_hint: Option<usize>,
        _metrics: &ExecutionPlanMetricsSet,
    ) -> DataFusionResult<Box<dyn AsyncFileReader + Send>> {
        Ok(Box::new(self.clone()))
    }
}

impl AsyncFileReader for FileReader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes>> {
        async { Ok(self.get_byte_ranges(vec![range]).await?.pop().unwrap_or_default()) }.boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, Result<Vec<Bytes>>> {
        if self.bytes.file.location.is_in_object_store() {
            self.look_ahead(&ranges);
        }
        async move {
            let parts = self.bytes.read_ranges(&ranges).await;
            parts.map_err(|error| ParquetError::External(error.into()))
        }
        .boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _options: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>>> {
        std::future::ready(Ok(Arc::clone(&self.footer.metadata))).boxed()
    }
}
