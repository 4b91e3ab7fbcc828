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
use datafusion::parquet::file::metadata::ParquetMetaData;
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder};
use futures::FutureExt;
use futures::future::BoxFuture;
use lakeway_storage::{FileInfo, storage_error};
use object_store::ObjectStore;

use super::footer::Footer;

#[derive(Debug, Clone)]
pub(super) struct FileReader {
    store: Arc<dyn ObjectStore>,
    file: FileInfo,
    footer: Arc<Footer>,
    bytes_read: Count,
}

impl FileReader {
    pub(super) fn new(store: Arc<dyn ObjectStore>, file: FileInfo, footer: Arc<Footer>) -> Self {
        Self { store, file, footer, bytes_read: Count::new() }
    }
}

impl ParquetFileReaderFactory for FileReader {
    fn create_reader(
        &self,
        partition: usize,
        _file: PartitionedFile,
        _metadata_size_hint: Option<usize>,
        metrics: &ExecutionPlanMetricsSet,
    ) -> DataFusionResult<Box<dyn AsyncFileReader + Send>> {
        let bytes_read = MetricBuilder::new(metrics).counter("bytes_scanned", partition);
        Ok(Box::new(Self { bytes_read, ..self.clone() }))
    }
}

impl AsyncFileReader for FileReader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes>> {
        async { Ok(self.get_byte_ranges(vec![range]).await?.pop().unwrap_or_default()) }.boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, Result<Vec<Bytes>>> {
        async move {
            let location = &self.file.location;
            let parts = (self.store.get_ranges(location.path(), &ranges).await)
                .map_err(|error| ParquetError::External(storage_error(location, error).into()))?;
            self.bytes_read.add(parts.iter().map(Bytes::len).sum());
            Ok(parts)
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
