//! Learns how a query ends, which is long after its frame was handed out.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion::prelude::DataFrame;
use futures::{StreamExt, stream};
use parking_lot::Mutex;

use super::run::Report;
use super::{Ending, SharedPlanner};

/// Travels in a frame's own state, until the first plan that is made from it takes the report.
struct Pending(Mutex<Option<Report>>);

pub(super) fn watched(frame: DataFrame, report: Report) -> DataFrame {
    let (mut state, plan) = frame.into_parts();
    state.config_mut().set_extension(Arc::new(Pending(Mutex::new(Some(report)))));
    DataFrame::new(state, plan)
}

#[derive(Debug)]
pub(super) struct WatchPlanner(pub(super) SharedPlanner);

#[async_trait]
impl QueryPlanner for WatchPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let report =
            session.config().get_extension().and_then(|it: Arc<Pending>| it.0.lock().take());
        match (self.0.create_physical_plan(plan, session).await, report) {
            (planned, None) => planned,
            (Ok(input), Some(report)) => Ok(Arc::new(WatchExec::new(input, Arc::new(report)))),
            (Err(error), Some(report)) => Err(report.fail(error).await),
        }
    }
}

#[derive(Debug)]
struct WatchExec {
    input: Arc<dyn ExecutionPlan>,
    report: Arc<Report>,
    /// How many partitions have not ended.
    open: Arc<AtomicUsize>,
}

impl WatchExec {
    fn new(input: Arc<dyn ExecutionPlan>, report: Arc<Report>) -> Self {
        let partitions = input.properties().partitioning.partition_count();
        Self { input, report, open: Arc::new(AtomicUsize::new(partitions)) }
    }
}

impl DisplayAs for WatchExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for WatchExec {
    fn name(&self) -> &str {
        "WatchExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(children.remove(0), Arc::clone(&self.report))))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let batches = self.input.execute(partition, context).unwrap_or_else(|error| {
            Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream::iter([Err(error)])))
        });
        let start = (batches, Arc::clone(&self.report), Arc::clone(&self.open));
        let watched = stream::unfold(start, |(mut batches, report, open)| async move {
            let batch = match batches.next().await {
                Some(Ok(batch)) => {
                    report.count(batch.num_rows() as u64);
                    Ok(batch)
                }
                Some(Err(error)) => Err(report.fail(error).await),
                None => {
                    if open.fetch_sub(1, Ordering::AcqRel) == 1 {
                        report.send(Ending::Done).await;
                    }
                    return None;
                }
            };
            Some((batch, (batches, report, open)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), watched.fuse())))
    }
}
