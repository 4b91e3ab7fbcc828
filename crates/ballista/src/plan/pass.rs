//! A node that passes its rows on, and is there for what it says of them.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Distribution, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, InputDistributionRequirements, PlanProperties,
    StatisticsArgs,
};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::failure;

/// The size that marks a join's side for broadcast. Nothing else is as small.
pub(super) const BROADCAST_BYTES: usize = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Role {
    /// The session runs it, for this reason.
    Local(String),
    /// Its size is hidden, and its errors are made fit for the way back.
    Opaque,
    /// The same, and every task of the join above gets all of it.
    Broadcast,
    /// Like `Opaque`, and it must stay one partition.
    Whole,
}

#[derive(Debug)]
pub(crate) struct PassExec {
    input: Plan,
    pub(super) role: Role,
}

impl PassExec {
    pub(crate) fn over(input: Plan, role: Role) -> Plan {
        Arc::new(Self { input, role })
    }
}

impl DisplayAs for PassExec {
    fn fmt_as(&self, style: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.role, style) {
            (Role::Local(reason), DisplayFormatType::TreeRender) => f.write_str(reason),
            (Role::Local(reason), _) => write!(f, "LocalExec: runs locally, since {reason}"),
            (role, _) => write!(f, "PassExec: {role:?}"),
        }
    }
}

impl ExecutionPlan for PassExec {
    fn name(&self) -> &str {
        if matches!(self.role, Role::Local(_)) { "LocalExec" } else { "PassExec" }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![match self.role {
            Role::Whole => Distribution::SinglePartition,
            _ => Distribution::UnspecifiedDistribution,
        }])
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Self::over(children.remove(0), self.role.clone()))
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.schema());
        if matches!(self.role, Role::Broadcast) {
            statistics.total_byte_size = Precision::Inexact(BROADCAST_BYTES);
        }
        Ok(Arc::new(statistics))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        if matches!(self.role, Role::Local(_)) {
            return self.input.execute(partition, context);
        }
        let batches = self.input.execute(partition, context).map_err(failure::pack)?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(failure::pack))))
    }
}
