//! Opening one file: skip it if a filter rules it out, else hand it to the reader of its format,
//! fitted to the table.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result as DataFusionResult, ScalarValue, Statistics};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileScanConfig, FileScanConfigBuilder, FileSource, ParquetSource,
};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr_adapter::replace_columns_with_literals;
use datafusion::physical_optimizer::pruning::FilePruner;
use datafusion::physical_plan::metrics::{Count, MetricBuilder};
use datafusion_datasource::morsel::{Morsel, MorselPlan, MorselPlanner, Morselizer};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use lakeway_core::{Error, Result};

use super::adapter::FileAdapter;
use super::ahead::Ahead;
use super::finish::Finisher;
use super::reader::FileReader;
use super::sieve::Sieve;
use super::{LakeSource, ScanFile, footer};
use crate::FileFormat;

type Batches = BoxStream<'static, DataFusionResult<RecordBatch>>;

const DEFAULT_BATCH_SIZE: usize = 8192;

#[derive(Debug, Clone)]
pub(super) struct Opener(Arc<Shared>);

#[derive(Debug)]
pub(super) struct Shared {
    source: LakeSource,
    /// The scan's settings, without its files.
    config: FileScanConfig,
    partition: usize,
    sieve: Option<Sieve>,
    ahead: Arc<Ahead>,
    skipped: Count,
    pub(super) stripes_skipped: Count,
    pub(super) bytes_read: Count,
}

impl Opener {
    pub(super) fn new(
        mut source: LakeSource,
        scan: &FileScanConfig,
        partition: usize,
    ) -> DataFusionResult<Self> {
        let config = FileScanConfigBuilder::new(
            scan.object_store_url.clone(),
            Arc::clone(&scan.file_source),
        )
        .with_limit(scan.limit)
        .with_preserve_order(scan.preserve_order)
        .build();
        let counter = |name| MetricBuilder::new(source.metrics()).counter(name, partition);
        let (skipped, stripes_skipped) = (counter("files_skipped"), counter("stripes_skipped"));
        let bytes_read = counter("bytes_scanned");
        let mut sieve = None;
        if let Some(filter) = source.filter().filter(|_| !source.promises_filtering()) {
            let table = source.table_schema().table_schema();
            sieve = Sieve::new(&filter, &source.projection, table, counter("rows_skipped"))?;
        }
        if let Some(sieve) = &sieve {
            source.projection = sieve.projection.clone();
        }
        let ahead = Arc::new(Ahead::new(Arc::clone(&source.storage)));
        let first = scan.file_groups.get(partition).and_then(|group| group.files().first());
        if let Some(first) = first.filter(|_| scan.limit.is_none()) {
            ahead.fetch_first_files(first);
        }
        Ok(Self(Arc::new(Shared {
            source,
            config,
            partition,
            sieve,
            ahead,
            skipped,
            stripes_skipped,
            bytes_read,
        })))
    }
}

impl Morselizer for Opener {
    fn plan_file(&self, entry: PartitionedFile) -> DataFusionResult<Box<dyn MorselPlanner>> {
        let file = entry.extension::<ScanFile>().cloned();
        let file = file.ok_or_else(|| Error::failed("a scan lost the details of its files"))?;
        Ok(Box::new(FileMorsel { scan: Arc::clone(&self.0), entry, file }))
    }
}

/// A file, or a byte range of one.
#[derive(Debug)]
pub(super) struct FileMorsel {
    pub(super) scan: Arc<Shared>,
    pub(super) entry: PartitionedFile,
    pub(super) file: ScanFile,
}

impl MorselPlanner for FileMorsel {
    fn plan(self: Box<Self>) -> DataFusionResult<Option<MorselPlan>> {
        if self.is_ruled_out(self.entry.statistics.clone())? {
            self.scan.skipped.add(1);
            return Ok(None);
        }
        Ok(Some(MorselPlan::new().with_morsels(vec![self])))
    }
}

impl Morsel for FileMorsel {
    fn into_stream(self: Box<Self>) -> Batches {
        let scan = Arc::clone(&self.scan);
        if scan.config.limit.is_none() {
            scan.ahead.fetch_files_after(&self.entry);
        }
        let table = Arc::clone(&scan.source.table);
        let location = self.file.file.location.clone();
        let name = move |error| {
            let error = Error::from(error);
            // A store's errors start with the location.
            let is_located = error.to_string().starts_with(&location.to_string());
            let error = if is_located { error } else { error.context(&location) };
            error.context(format!("table `{table}`")).into()
        };
        let batches = stream::once(Arc::<Self>::from(self).open()).try_flatten();
        let batches = batches.map(move |batch| match &scan.sieve {
            Some(sieve) => sieve.sift(batch?),
            None => batch,
        });
        let batches = batches.try_filter(|batch| std::future::ready(batch.num_rows() > 0));
        let batches = AssertUnwindSafe(batches).catch_unwind();
        batches.map(|item| item.unwrap_or_else(|_| Err(undecodable().into()))).map_err(name).boxed()
    }
}

/// What a panic of the Parquet reader on a damaged file becomes.
pub(super) fn undecodable() -> Error {
    Error::corrupt("the file is damaged: it cannot be decoded")
}

impl FileMorsel {
    pub(super) fn source(&self) -> &LakeSource {
        &self.scan.source
    }

    pub(super) fn batch_size(&self) -> usize {
        self.scan.source.batch_size.unwrap_or(DEFAULT_BATCH_SIZE)
    }

    /// Dynamic filters tighten while the query runs, so this is asked as late as possible.
    pub(super) fn is_ruled_out(&self, bounds: Option<Arc<Statistics>>) -> DataFusionResult<bool> {
        let Some(filter) = self.scan.source.filter() else { return Ok(false) };
        let schema = self.scan.source.table_schema().file_schema();
        let constants: HashMap<&str, &ScalarValue> = (self.file.constants.iter())
            .map(|(column, value)| (schema.field(*column).name().as_str(), value))
            .collect();
        let filter = replace_columns_with_literals(filter, &constants)?;
        let mut entry = self.entry.clone();
        entry.statistics = bounds.or_else(|| Some(Arc::new(Statistics::new_unknown(schema))));
        let pruner = FilePruner::try_new(filter, schema, &entry, Count::new());
        pruner.map_or(Ok(false), |mut pruner| pruner.should_prune())
    }

    async fn open(self: Arc<Self>) -> DataFusionResult<Batches> {
        let source = &self.scan.source;
        if self.file.format == FileFormat::Parquet && self.file.deletes.is_none() {
            let (parquet, limit) = (source.parquet.clone(), self.scan.config.limit);
            return self.read_parquet(parquet, &source.projection, limit).await;
        }
        let finisher = Finisher::new(source, &self.file).await?;
        let columns = &finisher.columns;
        let batches = match &self.file.format {
            FileFormat::Parquet => {
                let table = source.table_schema().table_schema();
                let plain = ProjectionExprs::from_indices(columns, table);
                let parquet = source.parquet.clone().with_pushdown_filters(false);
                self.read_parquet(parquet, &plain, None).await?.err_into().boxed()
            }
            FileFormat::Orc => Arc::clone(&self).read_orc(columns).await?,
            FileFormat::Avro => self.read_avro(columns).await?,
            FileFormat::Text(format) => self.read_text(format, columns)?,
        };
        Ok(batches.map(move |batch| finisher.finish(batch?)).boxed())
    }

    async fn read_parquet(
        &self,
        parquet: ParquetSource,
        projection: &ProjectionExprs,
        limit: Option<usize>,
    ) -> DataFusionResult<Batches> {
        let (source, file) = (&self.scan.source, &self.file);
        let footer = footer::load(&source.storage, &file.file).await?;
        let schema = source.table_schema().file_schema();
        let adapter = FileAdapter::new(schema, &source.matches, file, Arc::clone(&footer))?;
        let mut entry = self.entry.clone();
        entry.arrow_schema = Some(adapter.file_schema());

        let store = source.storage.store(&file.file.location)?;
        let (ahead, is_limited) = (Arc::clone(&self.scan.ahead), self.scan.config.limit.is_some());
        let reader = FileReader::new(self.bytes(), footer, self.range(), ahead, is_limited);
        let parquet = parquet.with_parquet_file_reader_factory(Arc::new(reader));
        let parquet = parquet.try_pushdown_projection(projection)?;
        let parquet =
            parquet.ok_or_else(|| Error::failed("the Parquet source took no projection"))?;
        let mut config = self.scan.config.clone();
        config.limit = limit;
        config.expr_adapter_factory = Some(Arc::new(adapter));
        let opener = parquet.create_morselizer(store, &config, self.scan.partition)?;
        Ok(run(opener.plan_file(entry)?).await?)
    }
}

/// Takes a planner through its steps, to the batches of its file.
async fn run(planner: Box<dyn MorselPlanner>) -> Result<Batches> {
    let mut planners = std::collections::VecDeque::from([planner]);
    let mut morsels = Vec::new();
    while let Some(planner) = planners.pop_front() {
        let Some(mut plan) = planner.plan()? else { continue };
        morsels.extend(plan.take_morsels());
        planners.extend(plan.take_ready_planners());
        if let Some(pending) = plan.take_pending_planner() {
            planners.push_back(pending.await?);
        }
    }
    Ok(stream::iter(morsels).flat_map(Morsel::into_stream).boxed())
}
