//! From a list of files to a DataFusion scan.

mod adapter;
mod ahead;
mod calendar;
mod decoded;
mod deletes;
mod finish;
mod footer;
mod memo;
mod open;
mod reader;
mod sieve;
mod source;
mod statistics;

use std::cmp::Reverse;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics, project_schema};
use datafusion::datasource::listing::{FileRange, PartitionedFile};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, FileSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::metrics::MetricBuilder;
use lakeway_core::Result;
use lakeway_storage::{FileInfo, Storage};

pub use self::deletes::{DeletedRows, Deletes, position_field};
pub use self::footer::parquet_footer;
pub use self::source::LakeSource;
pub use self::statistics::footer_statistics;
use crate::{Clock, FieldMatch, FileFormat};

/// One data file of a scan.
#[derive(Debug, Clone)]
pub struct ScanFile {
    /// The file.
    pub file: FileInfo,
    /// How it is encoded.
    pub format: FileFormat,
    /// Which of its rows are to be left out.
    pub deletes: Option<Arc<dyn Deletes>>,
    /// Columns of the table, by position, that have one value throughout the file, whatever the
    /// file itself says: its partition's values.
    pub constants: Vec<(usize, ScalarValue)>,
    /// Whose times it holds, where its format has no instants.
    pub clock: Clock,
    /// Bounds for each column of the table. Those marked exact let dynamic filters skip the file.
    pub statistics: Option<Arc<Statistics>>,
}

impl ScanFile {
    /// All rows of `file`, with nothing known of them.
    pub fn new(file: FileInfo, format: FileFormat) -> Self {
        let clock = Clock::default();
        Self { file, format, deletes: None, constants: Vec::new(), clock, statistics: None }
    }
}

/// A scan of data files as one table.
#[derive(Debug)]
pub struct Scan {
    /// The table's name, for `EXPLAIN` and errors.
    pub table: String,
    /// The catalog's storage.
    pub storage: Arc<Storage>,
    /// Every column of the table, partition columns included.
    pub schema: SchemaRef,
    /// How each column is found in a file.
    pub matches: Vec<FieldMatch>,
    /// The files left after pruning.
    pub files: Vec<ScanFile>,
    /// Of all `files` together. What is marked exact answers `count`, `min` and `max`.
    pub statistics: Statistics,
    /// What planning read and skipped, such as `manifests_skipped`, for `EXPLAIN ANALYZE`.
    pub counts: Vec<(&'static str, usize)>,
}

impl Scan {
    /// The plan. Filters reach it later, from DataFusion's optimizer. The index after the last
    /// column's stands for the [`position_field`].
    pub fn plan(
        self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let count = self.schema.fields().len();
        let projection = projection.map_or_else(|| (0..count).collect(), <[_]>::to_vec);
        let (mut schema, mut statistics) = (TableSchema::builder(self.schema), self.statistics);
        if projection.contains(&count) || self.files.iter().any(|file| file.deletes.is_some()) {
            schema = schema.with_virtual_columns(vec![position_field()]);
            statistics.column_statistics.push(ColumnStatistics::new_unknown());
        }
        let schema = schema.build();
        for (name, count) in &self.counts {
            metrics::counter!(format!("lakeway_scan_{name}")).increment(*count as u64);
        }
        if self.files.is_empty() {
            let schema = project_schema(schema.table_schema(), Some(&projection))?;
            return Ok(Arc::new(EmptyExec::new(schema)));
        }
        let options = session.default_table_options().parquet;
        let source = LakeSource::new(self.table, self.storage, schema, self.matches, options);
        for (name, count) in self.counts {
            MetricBuilder::new(source.metrics()).global_counter(name).add(count);
        }
        // The session's store is looked up by DataFusion, and never used.
        let config =
            FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
                .with_file_groups(groups(self.files, session.config().target_partitions()))
                .with_statistics(statistics)
                .with_projection_indices(Some(projection))?
                .with_limit(limit)
                .build();
        Ok(DataSourceExec::from_data_source(config))
    }
}

/// Deals the files out, largest first, so that the groups finish together.
fn groups(mut files: Vec<ScanFile>, wanted: usize) -> Vec<FileGroup> {
    files.sort_by_key(|file| Reverse(file.file.size));
    let count = wanted.clamp(1, files.len());
    let mut groups = vec![Vec::new(); count];
    for (position, file) in files.into_iter().enumerate() {
        groups[position % count].push(entry(file, None));
    }
    ahead::link(groups.iter_mut().flatten());
    groups.into_iter().map(FileGroup::new).collect()
}

/// One partition of a scan of a [`LakeSource`]: these files, or these byte ranges of them.
pub fn file_group(files: impl Iterator<Item = (ScanFile, Option<FileRange>)>) -> FileGroup {
    let mut entries: Vec<_> = files.map(|(file, range)| entry(file, range)).collect();
    ahead::link(entries.iter_mut());
    FileGroup::new(entries)
}

fn entry(file: ScanFile, range: Option<FileRange>) -> PartitionedFile {
    let mut entry = PartitionedFile::new("", file.file.size);
    entry.object_meta.location = file.file.location.path().clone();
    entry.statistics = file.statistics.clone();
    entry.range = range;
    entry.with_extension(file)
}
