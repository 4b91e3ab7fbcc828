//! The two passes of a write.
//!
//! In the first, a task for each input partition writes rows straight to the few files that it may
//! keep open. Rows of further partitions are passed on, sorted by partition through DataFusion's
//! memory pool, and written in the second, one file at a time. So are all rows of a sorted table.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::runtime::JoinSet;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, Partitioning, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{TryStreamExt, stream};
use lakeway_core::{Error, ErrorKind, Result, ResultExt};
use lakeway_storage::Uncommitted;
use parking_lot::Mutex;

use super::fanout::Fanout;
use super::spill::spilling_early;
use super::{Write, WrittenFile};
use crate::convert::Conversion;

/// How many files one task of the first pass keeps open.
const MAX_OPEN_FILES: usize = 32;

/// What the tasks of one write share.
#[derive(Debug)]
pub(super) struct Job {
    pub(super) write: Arc<Write>,
    pub(super) uncommitted: Arc<Uncommitted>,
    pub(super) written: Mutex<Vec<WrittenFile>>,
    pub(super) file_schema: SchemaRef,
    /// The stored columns, then the partition's values, then the sort keys.
    pub(super) keyed_schema: SchemaRef,
    /// Where the partition's values are among those.
    pub(super) keys: Range<usize>,
}

pub(super) async fn write_all(
    write: &Arc<Write>,
    uncommitted: &Arc<Uncommitted>,
    input: Arc<dyn ExecutionPlan>,
    context: Arc<TaskContext>,
) -> Result<Vec<WrittenFile>> {
    let job = Arc::new(Job::new(write, uncommitted, &input)?);
    let sorted = job.sorted_leftovers(input, &context)?;
    let sorting = spilling_early(&context)?;
    let mut tasks = JoinSet::new();
    for partition in 0..sorted.output_partitioning().partition_count() {
        let mut batches = sorted.execute(partition, Arc::clone(&sorting))?;
        let mut files = Fanout::new(Arc::clone(&job), &context);
        tasks.spawn(async move {
            while let Some(batch) = batches.try_next().await? {
                files.write_clustered(&batch).await?;
            }
            files.finish().await
        });
    }
    while let Some(outcome) = tasks.join_next().await {
        if let Err(error) = outcome.unwrap_or_else(|e| Err(Error::wrap(ErrorKind::Failed, e))) {
            tasks.shutdown().await;
            return Err(error);
        }
    }
    Ok(std::mem::take(&mut *job.written.lock()))
}

impl Job {
    fn new(
        write: &Arc<Write>,
        uncommitted: &Arc<Uncommitted>,
        input: &Arc<dyn ExecutionPlan>,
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
        })
    }

    /// A plan that runs the first pass, and gives what that left, each partition's rows together.
    fn sorted_leftovers(
        self: &Arc<Self>,
        input: Arc<dyn ExecutionPlan>,
        context: &Arc<TaskContext>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let count = input.output_partitioning().partition_count();
        let task = |partition| -> Arc<dyn PartitionStream> {
            let (input, context) = (Arc::clone(&input), Arc::clone(context));
            Arc::new(FirstPass { job: Arc::clone(self), input, context, partition })
        };
        let schema = Arc::clone(&self.keyed_schema);
        let tasks = (0..count).map(task).collect();
        let leftovers =
            Arc::new(StreamingTableExec::try_new(schema, tasks, None, [], false, None)?);

        let fields = self.keyed_schema.fields().iter().enumerate();
        let keys: Vec<Arc<dyn PhysicalExpr>> = (fields.skip(self.file_schema.fields().len()))
            .map(|(i, field)| Arc::new(Column::new(field.name(), i)) as _)
            .collect();
        let sorted =
            self.write.layout.partitioner.sort_keys().into_iter().map(|(_, options)| options);
        let directions = self.keys.clone().map(|_| SortOptions::default()).chain(sorted);
        let order =
            keys.iter().cloned().zip(directions).map(|(key, how)| PhysicalSortExpr::new(key, how));
        let Some(order) = LexOrdering::new(order).filter(|_| count > 0) else {
            return Ok(leftovers);
        };
        if self.keys.is_empty() {
            // One writer, so that the files' ranges do not overlap.
            let runs = SortExec::new(order.clone(), leftovers).with_preserve_partitioning(true);
            return Ok(Arc::new(SortPreservingMergeExec::new(order, Arc::new(runs))));
        }
        let keys = keys[..self.keys.len()].to_vec();
        let dealt = RepartitionExec::try_new(leftovers, Partitioning::Hash(keys, count))?;
        Ok(Arc::new(SortExec::new(order, Arc::new(dealt)).with_preserve_partitioning(true)))
    }

    /// Casts a batch of the input to the table's types, and adds its partitions' values.
    fn keyed(&self, batch: &RecordBatch, context: &TaskContext) -> Result<RecordBatch> {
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
        let batch = layout.partitioner.prepare(batch, context)?;
        let mut columns = batch.project(&layout.stored_columns)?.columns().to_vec();
        columns.extend(layout.partitioner.keys(&batch)?);
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.keyed_schema), columns, &options)?)
    }
}

#[derive(Debug)]
struct FirstPass {
    job: Arc<Job>,
    input: Arc<dyn ExecutionPlan>,
    /// The statement's own, where the sort has another.
    context: Arc<TaskContext>,
    partition: usize,
}

impl PartitionStream for FirstPass {
    fn schema(&self) -> &SchemaRef {
        &self.job.keyed_schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let context = Arc::clone(&self.context);
        let files = Fanout::new(Arc::clone(&self.job), &context);
        let batches = self.input.execute(self.partition, Arc::clone(&context));
        let start = (Arc::clone(&self.job), context, batches, files);
        let leftovers =
            stream::try_unfold(start, |(job, context, batches, mut files)| async move {
                let mut batches = batches?;
                while let Some(batch) = batches.try_next().await? {
                    let keyed = job.keyed(&batch, &context)?;
                    let max_open =
                        if keyed.num_columns() > job.keys.end { 0 } else { MAX_OPEN_FILES };
                    if let Some(left) = files.write_some(&keyed, max_open).await? {
                        return Ok(Some((left, (job, context, Ok(batches), files))));
                    }
                }
                files.finish().await?;
                Ok::<_, DataFusionError>(None)
            });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(self.schema()), leftovers))
    }
}
