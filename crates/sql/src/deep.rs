//! Runs a statement that is too deep for the caller's threads on threads with larger stacks.
//!
//! DataFusion prints, copies and evaluates an expression by recursion with no guard, in whichever
//! task needs it, and for a query that is after its frame was handed out.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{LogicalPlanBuilder, UNNAMED_TABLE, col};
use datafusion::physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::DataFrame;
use futures::{TryStreamExt, stream};
use lakeway_core::io;
use tokio::runtime::Handle;

use crate::limits;

/// The depth that a stack of 2 MiB holds. Frames are far larger in a build that is not optimized.
const SHALLOW: usize = if cfg!(debug_assertions) { 100 } else { 500 };

/// The [depth](limits::depth) of the deepest text that a statement has met: its own, or a view's.
#[derive(Debug, Default)]
pub(crate) struct Depth(AtomicUsize);

impl Depth {
    pub(crate) fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub(crate) async fn reach(&self, depth: usize) {
        if self.0.fetch_max(depth, Relaxed) < depth && depth > SHALLOW {
            // The next poll has the stack for it.
            tokio::task::yield_now().await;
        }
    }

    pub(crate) async fn run(
        &self,
        mut statement: Pin<Box<impl Future<Output = Result<DataFrame>>>>,
    ) -> Result<DataFrame> {
        let frame = poll_fn(|context| {
            // The tasks of a write start there.
            let threads = (self.get() > SHALLOW).then(io::large_stacks).transpose()?;
            let _entered = threads.map(Handle::enter);
            limits::with_stack(self.get(), || statement.as_mut().poll(context))
        });
        match (frame.await?, self.get()) {
            (frame, ..=SHALLOW) => Ok(frame),
            (frame, depth) => limits::with_stack(depth, || behind_a_scan(frame)),
        }
    }
}

/// A frame with the same columns and rows, whose own plan is a plain scan.
fn behind_a_scan(frame: DataFrame) -> Result<DataFrame> {
    let (state, plan) = frame.into_parts();
    // The caller must be able to fill in parameters.
    if plan.schema().fields().is_empty() || !plan.get_parameter_names()?.is_empty() {
        return Ok(DataFrame::new(state, plan));
    }
    // Only coercion settles the types of a UNION's columns.
    let typed =
        state.analyzer().execute_and_check(plan.clone(), state.config_options(), |_, _| {})?;
    // Two columns of a query can have one name.
    let place = |at: usize| format!("c{at}");
    let fields = typed.schema().fields().iter().enumerate();
    let fields = fields.map(|(at, field)| field.as_ref().clone().with_name(place(at)));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let columns = plan.schema().iter().enumerate();
    let columns: Vec<_> = columns
        .map(|(at, (table, field))| col(place(at)).alias_qualified(table.cloned(), field.name()))
        .collect();

    let query =
        Query { frame: Arc::new(DataFrame::new(state.clone(), plan)), schema: Arc::clone(&schema) };
    let table = Arc::new(StreamingTable::try_new(schema, vec![Arc::new(query)])?);
    let scan = LogicalPlanBuilder::scan(UNNAMED_TABLE, provider_as_source(table), None)?;
    Ok(DataFrame::new(state, scan.project(columns)?.build()?))
}

struct Query {
    frame: Arc<DataFrame>,
    schema: SchemaRef,
}

/// Leaves out the plan, which is too deep to print.
impl std::fmt::Debug for Query {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Query").finish_non_exhaustive()
    }
}

impl Query {
    fn start(&self) -> Result<SendableRecordBatchStream> {
        let mut output = RecordBatchReceiverStream::builder(Arc::clone(&self.schema), 1);
        let (frame, schema, sender) =
            (Arc::clone(&self.frame), Arc::clone(&self.schema), output.tx());
        let pass_on = async move {
            let mut batches = DataFrame::clone(&frame).execute_stream().await?;
            while let Some(batch) = batches.try_next().await? {
                let batch = RecordBatch::try_new(Arc::clone(&schema), batch.columns().to_vec())?;
                if sender.send(Ok(batch)).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        output.spawn_on(pass_on, io::large_stacks()?);
        Ok(output.build())
    }
}

impl PartitionStream for Query {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = stream::iter([self.start()]).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}
