//! The two passes of a write.
//!
//! In the first, a task for each input partition writes rows straight to the few files that it may
//! keep open, and deals the others into buckets. So it does with all rows of a sorted table. In the
//! second, the tasks write one bucket at a time, sorted if it has many partitions.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::runtime::JoinSet;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, execute_stream_partitioned,
};
use futures::{StreamExt, TryStreamExt};
use lakeway_core::{Error, ErrorKind, Result, ResultExt};
use lakeway_storage::Uncommitted;
use parking_lot::Mutex;

use super::buckets::{Buckets, Contents, Dealer};
use super::fanout::{Fanout, MAX_OPEN_FILES};
use super::sort::sorted;
use super::{Write, WrittenFile};
use crate::convert::Conversion;

/// What the tasks of one write share.
#[derive(Debug)]
pub(super) struct Job {
    pub(super) write: Arc<Write>,
    pub(super) uncommitted: Arc<Uncommitted>,
    pub(super) written: Mutex<Vec<WrittenFile>>,
    pub(super) file_schema: SchemaRef,
    /// The stored columns, then the partition's values, then the sort keys.
    keyed_schema: SchemaRef,
    /// Where the partition's values are among those.
    pub(super) keys: Range<usize>,
    context: Arc<TaskContext>,
}

pub(super) async fn write_all(
    write: &Arc<Write>,
    uncommitted: &Arc<Uncommitted>,
    input: Arc<dyn ExecutionPlan>,
    context: Arc<TaskContext>,
) -> Result<Vec<WrittenFile>> {
    let job = Arc::new(Job::new(write, uncommitted, &input, &context)?);
    let inputs = execute_stream_partitioned(input, Arc::clone(&context))?;
    let inputs: Vec<_> = inputs.into_iter().map(|rows| job.keyed_stream(rows)).collect();
    if job.keys.is_empty() && job.is_sorted() {
        // One writer, so that the files' ranges do not overlap.
        let writer = Arc::clone(&job);
        run_all([async move { writer.write_sorted(inputs).await.map(drop) }]).await?;
    } else {
        let buckets = Arc::new(Buckets::new(Arc::clone(&job.keyed_schema), &context));
        let shares = vec![(Arc::clone(&job), buckets); inputs.len()];
        let first = shares.iter().cloned().zip(inputs);
        run_all(first.map(|((job, buckets), rows)| job.first_pass(rows, buckets))).await?;
        run_all(shares.into_iter().map(|(job, buckets)| job.second_pass(buckets))).await?;
    }
    Ok(std::mem::take(&mut *job.written.lock()))
}

/// Runs `tasks` in parallel. After an error, none is left running.
async fn run_all(
    tasks: impl IntoIterator<Item = impl Future<Output = Result<()>> + Send + 'static>,
) -> Result<()> {
    let mut running = JoinSet::new();
    for task in tasks {
        running.spawn(task);
    }
    while let Some(outcome) = running.join_next().await {
        if let Err(error) = outcome.unwrap_or_else(|e| Err(Error::wrap(ErrorKind::Failed, e))) {
            running.shutdown().await;
            return Err(error);
        }
    }
    Ok(())
}

impl Job {
    fn new(
        write: &Arc<Write>,
        uncommitted: &Arc<Uncommitted>,
        input: &Arc<dyn ExecutionPlan>,
        context: &Arc<TaskContext>,
    ) -> Result<Self> {
        let layout = &write.layout;
        let (given, wanted) = (input.schema().fields().len(), layout.schema.fields().len());
        if given != wanted {
            return Err(Error::invalid(format!("it has {wanted} columns, and the rows {given}")));
        }
        if input.boundedness().is_unbounded() {
            return Err(Error::unsupported("the rows never end, so they could not be committed"));
        }
        let file_schema = Arc::new(layout.schema.project(&layout.stored_columns)?);
        let (stored, key_types) = (file_schema.fields().len(), layout.partitioner.key_types());
        let key_places = stored..stored + key_types.len();
        let sort_types = layout.partitioner.sort_keys().into_iter().map(|(data_type, _)| data_type);
        let keys = key_types.into_iter().chain(sort_types).enumerate();
        let keys =
            keys.map(|(i, data_type)| Field::new(format!("__key_{i}"), data_type, true).into());
        let keyed: Vec<_> = file_schema.fields().iter().cloned().chain(keys).collect();
        Ok(Self {
            write: Arc::clone(write),
            uncommitted: Arc::clone(uncommitted),
            written: Mutex::default(),
            file_schema,
            keys: key_places,
            keyed_schema: Arc::new(Schema::new(keyed)),
            context: Arc::clone(context),
        })
    }

    pub(super) fn is_sorted(&self) -> bool {
        self.keyed_schema.fields().len() > self.keys.end
    }

    async fn first_pass(
        self: Arc<Self>,
        mut batches: SendableRecordBatchStream,
        buckets: Arc<Buckets>,
    ) -> Result<()> {
        let mut files = Fanout::new(Arc::clone(&self), &self.context);
        let mut dealer = Dealer::new(Arc::clone(&buckets), &self.write.table);
        while let Some(batch) = batches.try_next().await? {
            let left = files.write_some(&batch).await?;
            let has_spilled = dealer.deal(&batch, left)?;
            while has_spilled && let Some(bucket) = buckets.take_if_crowded() {
                self.write_bucket(bucket).await?;
            }
        }
        files.finish().await?;
        dealer.hand_over()
    }

    async fn second_pass(self: Arc<Self>, buckets: Arc<Buckets>) -> Result<()> {
        while let Some(bucket) = buckets.take_any() {
            self.write_bucket(bucket).await?;
        }
        Ok(())
    }

    async fn write_bucket(self: &Arc<Self>, mut bucket: Contents) -> Result<()> {
        let mut written = 0;
        if self.is_sorted() || bucket.partitions > MAX_OPEN_FILES {
            written = self.write_sorted(vec![bucket.batches]).await?;
        } else {
            let mut files = Fanout::new(Arc::clone(self), &self.context);
            while let Some(batch) = bucket.batches.try_next().await? {
                files.write_few(&batch).await?;
                written += batch.num_rows() as u64;
            }
            files.finish().await?;
        }
        // DataFusion takes a file that was cut between two batches for a whole one.
        let lost = || Error::failed("a temporary file has lost rows");
        (written == bucket.rows).then_some(()).ok_or_else(lost)
    }

    /// Writes one file at a time, in the order of the partitions and the sort keys. Counts the rows.
    async fn write_sorted(self: &Arc<Self>, inputs: Vec<SendableRecordBatchStream>) -> Result<u64> {
        let Some(order) = self.order().filter(|_| !inputs.is_empty()) else { return Ok(0) };
        let mut batches = sorted(inputs, &order, &self.context)?;
        let mut files = Fanout::new(Arc::clone(self), &self.context);
        let mut written = 0;
        while let Some(batch) = batches.try_next().await? {
            files.write_clustered(&batch).await?;
            written += batch.num_rows() as u64;
        }
        files.finish().await.map(|()| written)
    }

    fn order(&self) -> Option<LexOrdering> {
        let sort_keys = self.write.layout.partitioner.sort_keys().into_iter();
        let directions =
            self.keys.clone().map(|_| SortOptions::default()).chain(sort_keys.map(|(_, how)| how));
        let columns = self.keyed_schema.fields().iter().enumerate().skip(self.keys.start);
        LexOrdering::new(columns.zip(directions).map(|((place, field), how)| {
            PhysicalSortExpr::new(Arc::new(Column::new(field.name(), place)), how)
        }))
    }

    fn keyed_stream(
        self: &Arc<Self>,
        rows: SendableRecordBatchStream,
    ) -> SendableRecordBatchStream {
        let job = Arc::clone(self);
        let keyed = rows.map(move |batch| Ok(job.keyed(&batch?)?));
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.keyed_schema), keyed))
    }

    /// Casts a batch of the input to the table's types, and adds its partitions' values.
    fn keyed(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let layout = &self.write.layout;
        let mut columns = Vec::with_capacity(batch.num_columns());
        for (values, field) in batch.columns().iter().zip(layout.schema.fields()) {
            let conversion = Conversion::writing(values.data_type(), field.data_type());
            let name = || format!("column `{}`", field.name());
            let values = conversion.apply(values, field.data_type()).context(name)?;
            if !field.is_nullable() && values.null_count() > 0 {
                return Err(Error::invalid("it is NOT NULL, and a row has NULL").context(name()));
            }
            columns.push(values);
        }
        let batch = RecordBatch::try_new(Arc::clone(&layout.schema), columns)?;
        let batch = layout.partitioner.prepare(batch, &self.context)?;
        let mut columns = batch.project(&layout.stored_columns)?.columns().to_vec();
        columns.extend(layout.partitioner.keys(&batch)?);
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.keyed_schema), columns, &options)?)
    }
}
