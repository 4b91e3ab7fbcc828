//! A scan or a write, as a node that the scheduler carries without reading it.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Partitioning, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
};
use futures::{TryStreamExt, stream};
use lakeway_core::{Error, portable};
use serde::{Deserialize, Serialize};

use super::{Plan, unordered};
use crate::recipe::Recipe;
use crate::server::Worker;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    label: String,
    #[serde(with = "portable")]
    schema: SchemaRef,
    /// A [`Recipe`], as JSON.
    recipe: Arc<str>,
}

/// Follows a recipe on each partition of its input. A scan's input is its lists of files, in a
/// memory table, which Ballista knows how to share out among tasks.
pub(crate) struct TaskExec {
    pub(super) task: Task,
    input: Plan,
    /// Only on an executor.
    worker: Option<Arc<Worker>>,
    properties: Arc<PlanProperties>,
}

impl TaskExec {
    pub(crate) fn following(
        recipe: &Recipe,
        label: String,
        schema: SchemaRef,
        input: Plan,
    ) -> Result<Plan, Error> {
        let recipe = serde_json::to_string(recipe).map_err(Error::unsupported)?.into();
        Ok(Self::over(input, Task { label, schema, recipe }, None))
    }

    pub(super) fn over(input: Plan, task: Task, worker: Option<Arc<Worker>>) -> Plan {
        let count = input.output_partitioning().partition_count();
        let properties =
            unordered(Arc::clone(&task.schema), Partitioning::UnknownPartitioning(count));
        Arc::new(Self { task, input, worker, properties })
    }
}

/// The recipe is left out, since it holds the job's ticket.
impl fmt::Debug for TaskExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TaskExec: {}", self.task.label)
    }
}

impl DisplayAs for TaskExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl ExecutionPlan for TaskExec {
    fn name(&self) -> &str {
        "TaskExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Self::over(children.remove(0), self.task.clone(), self.worker.clone()))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let worker = self.worker.clone().ok_or_else(|| Error::failed("this is no executor"))?;
        let recipe: Recipe = serde_json::from_str(&self.task.recipe).map_err(Error::corrupt)?;
        let input = self.input.execute(partition, Arc::clone(&context))?;
        let batches = stream::once(async move { recipe.follow(&worker, input, context).await });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.try_flatten())))
    }
}
