//! From a plan's rows to partitioned files, and on to a commit.

mod buckets;
mod encode;
mod exec;
mod fanout;
mod file;
mod sort;
mod streams;
mod tasks;

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::execution::TaskContext;
use datafusion::parquet::file::metadata::ParquetMetaData;
use datafusion::physical_plan::ExecutionPlan;
use lakeway_core::{Result, ResultExt, io};
use lakeway_storage::{Location, Storage, Uncommitted};

pub use self::encode::{Encoding, OrcCompression, ParquetSettings};
pub use self::exec::WriteExec;
pub use self::streams::plan_of_streams;

/// Says which partition each row belongs to, and where that partition's new files go.
pub trait Partitioner: Any + Debug + Send + Sync {
    /// The types of a partition's values; none for an unpartitioned table.
    fn key_types(&self) -> Vec<DataType>;

    /// The types and directions of the values that each partition's rows are sorted by.
    fn sort_keys(&self) -> Vec<(DataType, SortOptions)> {
        Vec::new()
    }

    /// A batch of [`Layout::schema`] as it is to be stored. An error stops the write.
    fn prepare(&self, batch: RecordBatch, _context: &TaskContext) -> Result<RecordBatch> {
        Ok(batch)
    }

    /// One array for each key type, then one for each sort key, from a batch of [`Layout::schema`].
    /// An error stops the write.
    fn keys(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>>;

    /// The folder for the files of the partition with these values.
    fn folder(&self, key: &[ScalarValue]) -> Result<Location>;
}

/// Makes written files part of a table.
#[async_trait]
pub trait Commit: Debug + Send + Sync {
    /// Waits for what the commit needs, such as a lock. Until this ends, the write can be cancelled.
    async fn prepare(&self, _context: &TaskContext) -> Result<()> {
        Ok(())
    }

    /// Called once, with no files if there were no rows, and run to its end even if the statement
    /// is cancelled. After an error the files are deleted, unless its kind is `CommitUnknown`.
    async fn commit(&self, files: Vec<WrittenFile>) -> Result<()>;
}

/// Has the files of a write made elsewhere, such as on a cluster.
#[async_trait]
pub trait RemoteWriter: Debug + Send + Sync {
    /// Whether it can do `write` with the rows of `input`.
    fn takes(&self, write: &Write, input: &dyn ExecutionPlan) -> bool;

    /// Has every row written once, and adds the files to `uncommitted`.
    async fn write_all(
        &self,
        write: &Write,
        uncommitted: &Uncommitted,
        input: Arc<dyn ExecutionPlan>,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<WrittenFile>>;
}

/// The extension of a session's configuration that holds its [`RemoteWriter`].
#[derive(Debug)]
pub struct Delegate(pub Box<dyn RemoteWriter>);

/// A finished data file.
#[derive(Debug)]
pub struct WrittenFile {
    /// Where it is, under a name that no other write uses.
    pub location: Location,
    /// Its length in bytes.
    pub size: u64,
    /// How many rows it holds.
    pub rows: u64,
    /// Its partition's values.
    pub partition: Vec<ScalarValue>,
    /// Its footer, without page indexes, if it is Parquet.
    pub footer: Option<ParquetMetaData>,
    /// How many NaNs each of the footer's columns holds; Parquet does not record it.
    pub nan_counts: Vec<u64>,
}

/// What a table's files look like.
#[derive(Debug)]
pub struct Layout {
    /// Every column of the table, with field ids if the files should carry them. Rows are cast to
    /// it by position, and a NULL in a column that is not nullable stops the write.
    pub schema: SchemaRef,
    /// The positions of the columns that the files hold: in Hive, not the partition columns.
    pub stored_columns: Vec<usize>,
    /// Which rows go where.
    pub partitioner: Arc<dyn Partitioner>,
    /// The files' format and its settings.
    pub encoding: Encoding,
    /// A file is closed once it reaches this many bytes.
    pub target_file_size: u64,
}

/// One statement's write to one table.
#[derive(Debug)]
pub struct Write {
    /// The table's name, for `EXPLAIN` and errors.
    pub table: String,
    /// The catalog's storage.
    pub storage: Arc<Storage>,
    /// What to write.
    pub layout: Layout,
    /// What to do with the files.
    pub commit: Arc<dyn Commit>,
}

impl Write {
    /// The plan of an `INSERT`, which writes when it is run and gives the number of rows.
    pub fn into_plan(self, input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        Arc::new(WriteExec::new(Arc::new(self), input))
    }

    /// Writes every partition of `input` in parallel, commits, and returns the number of rows.
    /// A failure or a cancellation before the commit deletes the files.
    pub async fn run(
        self: Arc<Self>,
        input: Arc<dyn ExecutionPlan>,
        context: Arc<TaskContext>,
    ) -> Result<u64> {
        let uncommitted = Arc::new(Uncommitted::new(Arc::clone(&self.storage)));
        let prepared = async {
            let files = match context.session_config().get_extension::<Delegate>() {
                Some(delegate) if delegate.0.takes(&self, &*input) => {
                    delegate.0.write_all(&self, &uncommitted, input, &context).await?
                }
                _ => tasks::write_all(&self, &uncommitted, input, Arc::clone(&context)).await?,
            };
            self.commit.prepare(&context).await.map(|()| files)
        };
        let outcome = match prepared.await {
            Ok(files) => {
                let rows = files.iter().map(|file| file.rows).sum();
                let commit = Arc::clone(&self.commit);
                let settle = async move { uncommitted.settle(commit.commit(files)).await };
                io::run_to_end(settle).await.map(|()| rows)
            }
            Err(error) => {
                uncommitted.discard().await;
                Err(error)
            }
        };
        outcome.context(|| format!("writing to table `{}`", self.table))
    }
}
