//! The node that stands in the session's plan for what the cluster runs.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Partitioning, PhysicalExpr};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
    displayable,
};
use futures::{StreamExt, TryStreamExt, stream};

use super::job;
use crate::desk::Desk;
use crate::plan::{Plan, unordered};

/// A leaf, so that nothing is pushed into a plan that is final.
#[derive(Debug, Clone)]
pub(super) struct ClusterExec {
    pub(super) desk: Desk,
    pub(super) plan: Plan,
    pub(super) metrics: ExecutionPlanMetricsSet,
    properties: Arc<PlanProperties>,
}

impl ClusterExec {
    pub(super) fn new(desk: Desk, plan: Plan) -> Self {
        let properties = match plan.output_partitioning().partition_count() {
            1 => Arc::clone(plan.properties()),
            _ => unordered(plan.schema(), Partitioning::UnknownPartitioning(1)),
        };
        Self { desk, plan, metrics: ExecutionPlanMetricsSet::new(), properties }
    }
}

impl DisplayAs for ClusterExec {
    fn fmt_as(&self, style: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if style == DisplayFormatType::TreeRender {
            return write!(f, "{}", self.desk);
        }
        write!(f, "ClusterExec: {}", self.desk)?;
        let inner = displayable(&*self.plan).indent(style == DisplayFormatType::Verbose);
        inner.to_string().lines().try_for_each(|line| write!(f, "\n    > {line}"))
    }
}

impl ExecutionPlan for ClusterExec {
    fn name(&self) -> &str {
        "ClusterExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (exec, schema) = (self.clone(), self.schema());
        let rows = MetricBuilder::new(&self.metrics).output_rows(0);
        let batches = stream::once(async move { job::run(&exec, &context, None).await });
        // A join that Ballista turns round changes which fields may be NULL.
        let batches = batches.try_flatten().map(move |batch| {
            let (_, columns, count) = batch?.into_parts();
            rows.add(count);
            let options = RecordBatchOptions::new().with_row_count(Some(count));
            Ok(RecordBatch::try_new_with_options(Arc::clone(&schema), columns, &options)?)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
