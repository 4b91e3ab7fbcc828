//! The `FileSource` of every lake table.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use datafusion::common::config::{ConfigOptions, TableParquetOptions};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err, internal_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileOpener, FileScanConfig, FileSource, ParquetSource,
};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::filter_pushdown::FilterPushdownPropagation;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, SortOrderPushdownResult};
use datafusion_datasource::morsel::Morselizer;
use lakeway_storage::Storage;
use object_store::ObjectStore;

use super::open::Opener;
use crate::FieldMatch;

/// DataFusion's Parquet source, with the other formats, the catalog's own storage and the table's
/// rules for columns.
///
/// Its state is data alone: the table, the [`FieldMatch`]es, the Parquet source's projection, filter
/// and options, and a [`ScanFile`](crate::ScanFile) on each file. Readers and adapters are made from
/// those when a file is opened, so a codec has nothing to lose; DataFusion's own codec refuses it.
#[derive(Debug, Clone)]
pub struct LakeSource {
    pub(super) table: Arc<str>,
    pub(super) storage: Arc<Storage>,
    pub(super) matches: Arc<[FieldMatch]>,
    /// Kept from `parquet` until a file is opened, since some files are read for other columns.
    pub(super) projection: ProjectionExprs,
    pub(super) parquet: ParquetSource,
    pub(super) batch_size: Option<usize>,
}

impl LakeSource {
    /// A source with no projection or filter yet.
    pub fn new(
        table: String,
        storage: Arc<Storage>,
        schema: TableSchema,
        matches: Vec<FieldMatch>,
        mut options: TableParquetOptions,
    ) -> Self {
        // The table's types decide how INT96 is read.
        options.global.coerce_int96 = None;
        options.global.coerce_int96_tz = None;
        let all: Vec<usize> = (0..schema.table_schema().fields().len()).collect();
        let projection = ProjectionExprs::from_indices(&all, schema.table_schema());
        let parquet = ParquetSource::new(schema).with_table_parquet_options(options);
        Self {
            table: table.into(),
            storage,
            matches: matches.into(),
            projection,
            parquet,
            batch_size: None,
        }
    }

    /// This source with a filter, which prunes files and pages.
    #[must_use]
    pub fn with_filter(self, filter: Arc<dyn PhysicalExpr>) -> Self {
        Self { parquet: self.parquet.with_predicate(filter), ..self }
    }

    /// The table's name.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// The catalog's storage.
    pub fn storage(&self) -> &Arc<Storage> {
        &self.storage
    }

    /// How each column is found in a file.
    pub fn matches(&self) -> &[FieldMatch] {
        &self.matches
    }

    /// The session's options for Parquet.
    pub fn options(&self) -> &TableParquetOptions {
        self.parquet.table_parquet_options()
    }

    /// Whether the plan leaves it to the scan to drop the rows that fail its filter.
    pub(super) fn promises_filtering(&self) -> bool {
        self.options().global.pushdown_filters
    }

    /// Wraps what the Parquet source made of itself.
    fn around(&self, changed: Arc<dyn FileSource>) -> Result<Arc<dyn FileSource>> {
        let parquet = (changed as Arc<dyn Any + Send + Sync>)
            .downcast::<ParquetSource>()
            .map_err(|_| internal_datafusion_err!("the Parquet source changed its type"))?;
        Ok(Arc::new(Self { parquet: Arc::unwrap_or_clone(parquet), ..self.clone() }))
    }
}

impl FileSource for LakeSource {
    fn create_file_opener(
        &self,
        _store: Arc<dyn ObjectStore>,
        _config: &FileScanConfig,
        _partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        internal_err!("lake tables are read through `create_morselizer`")
    }

    fn create_morselizer(
        &self,
        _store: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        partition: usize,
    ) -> Result<Box<dyn Morselizer>> {
        Ok(Box::new(Opener::new(self.clone(), config, partition)?))
    }

    fn table_schema(&self) -> &TableSchema {
        self.parquet.table_schema()
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        let sized = Self { batch_size: Some(batch_size), ..self.clone() };
        sized.around(self.parquet.with_batch_size(batch_size)).unwrap_or_else(|_| Arc::new(sized))
    }

    fn filter(&self) -> Option<Arc<dyn PhysicalExpr>> {
        self.parquet.filter()
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        self.parquet.metrics()
    }

    fn file_type(&self) -> &str {
        self.parquet.file_type()
    }

    fn fmt_extra(&self, style: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match style {
            DisplayFormatType::TreeRender => writeln!(f, "table={}", self.table)?,
            _ => write!(f, ", table={}", self.table)?,
        }
        self.parquet.fmt_extra(style, f)
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        config: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let mut outcome = self.parquet.try_pushdown_filters(filters, config)?;
        outcome.updated_node = outcome.updated_node.map(|node| self.around(node)).transpose()?;
        Ok(outcome)
    }

    fn try_pushdown_sort(
        &self,
        order: &[PhysicalSortExpr],
        properties: &EquivalenceProperties,
    ) -> Result<SortOrderPushdownResult<Arc<dyn FileSource>>> {
        self.parquet.try_pushdown_sort(order, properties)?.try_map(|inner| self.around(inner))
    }

    fn reorder_files(&self, files: Vec<PartitionedFile>) -> Vec<PartitionedFile> {
        self.parquet.reorder_files(files)
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        Ok(Some(Arc::new(Self {
            projection: self.projection.try_merge(projection)?,
            ..self.clone()
        })))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        for expr in self.filter().into_iter().chain(self.projection.expr_iter()) {
            if visit(&expr)? == TreeNodeRecursion::Stop {
                return Ok(TreeNodeRecursion::Stop);
            }
        }
        Ok(TreeNodeRecursion::Continue)
    }
}
