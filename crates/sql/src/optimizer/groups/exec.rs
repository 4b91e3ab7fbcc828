//! A partial aggregate that starts afresh for each stretch of its input.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::Statistics;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::StreamingTableExec;
use datafusion::physical_plan::{
    ChildStats, ChildrenPropertiesMode, DisplayAs, DisplayFormatType, ExecutionPlan,
    PlanProperties, ReplaceChildrenOptions, StatisticsArgs, replace_children_if_necessary,
};
use futures::TryStreamExt;

use super::Plan;
use super::stretches::Stretches;

/// To codecs and to other rules, it is the aggregate itself.
#[derive(Debug)]
pub(super) struct EarlyGroupsExec {
    aggregate: Plan,
    key: usize,
    metrics: ExecutionPlanMetricsSet,
}

impl EarlyGroupsExec {
    pub(super) fn new(aggregate: Plan, key: usize) -> Self {
        Self { aggregate, key, metrics: ExecutionPlanMetricsSet::new() }
    }
}

impl DisplayAs for EarlyGroupsExec {
    fn fmt_as(&self, style: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.aggregate.fmt_as(style, f)?;
        match style {
            DisplayFormatType::TreeRender => Ok(()),
            _ => write!(f, ", early_groups"),
        }
    }
}

impl ExecutionPlan for EarlyGroupsExec {
    fn name(&self) -> &str {
        self.aggregate.name()
    }

    fn downcast_delegate(&self) -> Option<&dyn ExecutionPlan> {
        Some(&*self.aggregate)
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.aggregate.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.aggregate.children()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.aggregate.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let aggregate = replace_children_if_necessary(Arc::clone(&self.aggregate), children)?;
        Ok(Arc::new(Self::new(aggregate, self.key)))
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        self.aggregate.child_stats_requests(partition)
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        self.aggregate.statistics_from_inputs(inputs, args)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let input = self.children()[0].execute(partition, Arc::clone(&context))?;
        let schema = input.schema();
        let stretches = Arc::new(Stretches::new(input, self.key));
        let source = vec![Arc::clone(&stretches) as _];
        let source: Plan =
            Arc::new(StreamingTableExec::try_new(schema, source, None, [], false, None)?);
        let template = Arc::clone(&self.aggregate);
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let options = &context.session_config().options().execution;
        let useless = options.skip_partial_aggregation_probe_ratio_threshold;

        let batches = async_try_stream(move |mut emitter| async move {
            while stretches.has_more() {
                // A copy for each stretch, or its metrics would pile up.
                let same = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Keep);
                let copy =
                    Arc::clone(&template).replace_children(vec![Arc::clone(&source)], same)?;
                let (mut batches, mut groups) = (copy.execute(0, Arc::clone(&context))?, 0);
                while let Some(batch) = batches.try_next().await? {
                    groups += batch.num_rows();
                    emitter.emit(batch.record_output(&metrics)).await;
                }
                let nanos = copy.metrics().and_then(|own| own.elapsed_compute()).unwrap_or(0);
                metrics.elapsed_compute().add_duration(Duration::from_nanos(nanos as u64));
                // Left to run, DataFusion stops grouping rows that hardly ever share a group.
                if groups as f64 > useless * stretches.take_row_count() as f64 {
                    stretches.stop_cutting();
                }
            }
            Ok(())
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
