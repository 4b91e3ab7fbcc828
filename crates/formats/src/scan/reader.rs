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
use datafusion::parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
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
    /// The row group that is read next if none is pruned.
    expected: Option<usize>,
}

impl FileReader {
    pub(super) fn new(
        bytes: Source,
        footer: Arc<Footer>,
        share: Range<u64>,
        ahead: Arc<Ahead>,
        is_limited: bool,
    ) -> Self {
        let first = footer.metadata.row_groups().iter().position(|group| is_in(group, &share));
        Self { expected: first.filter(|_| !is_limited), bytes, footer, share, ahead }
    }

    /// While row groups are read in a row, fetches the same columns of the next.
    fn look_ahead(&mut self, ranges: &[Range<u64>]) -> Option<()> {
        let (file, groups) = (&self.bytes.file, self.footer.metadata.row_groups());
        let is_read = |chunk: &ColumnChunkMetaData| {
            extent(chunk).is_some_and(|extent| ranges.iter().any(|r| extent.contains(&r.start)))
        };
        let number = groups.iter().position(|group| group.columns().iter().any(is_read))?;
        let is_in_order = self.expected.replace(number + 1) == Some(number);
        let next = groups.get(number + 1).filter(|next| is_in_order && is_in(next, &self.share))?;
        let pairs = groups[number].columns().iter().zip(next.columns());
        let wanted = pairs.filter(|(read, _)| is_read(read)).filter_map(|(_, next)| extent(next));
        self.ahead.fetch(file.clone(), wanted.filter(|range| range.end <= file.size).collect());
        Some(())
    }
}

fn is_in(group: &RowGroupMetaData, share: &Range<u64>) -> bool {
    group.columns().first().and_then(extent).is_some_and(|first| share.contains(&first.start))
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
        async move {
            if let Some(parts) = ranges.iter().map(|range| self.footer.held(range)).collect() {
                return Ok(parts);
            }
            let parts = self.bytes.read_ranges(&ranges).await;
            if self.bytes.file.location.is_in_object_store() {
                self.look_ahead(&ranges);
            }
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
