//! Keeps a filter from being pushed onto the wrong column.
//!
//! DataFusion finds a filter's column in each next node by name alone. Below a join, two columns
//! often share one, and the filter then drops rows by the values of the other table.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::filter_pushdown::{
    ChildFilterDescription, FilterDescription, FilterPushdownPhase,
};
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, replace_children_if_necessary,
};
use itertools::Itertools;
use lakeway_core::EXACT_PUSHDOWN;

use super::Plan;

type Expr = Arc<dyn PhysicalExpr>;

/// DataFusion's rule, run with a [`Fence`] wherever a name could mislead it.
#[derive(Debug)]
pub(super) struct ExactPushdown(pub(super) Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for ExactPushdown {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let pushed = self.0.optimize(plan.transform_up(fence_inputs)?.data, options)?;
        let open = |node: Plan| match node.downcast_ref::<Fence>() {
            Some(fence) => Ok(Transformed::yes(Arc::clone(&fence.input))),
            None => Ok(Transformed::no(node)),
        };
        Ok(pushed.transform_up(open)?.data)
    }

    fn name(&self) -> &str {
        EXACT_PUSHDOWN
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn fence_inputs(node: Plan) -> Result<Transformed<Plan>> {
    let fenced = |(place, input): (usize, &Plan)| -> Plan {
        let schema = input.schema();
        let repeated = schema.fields().iter().map(|field| field.name()).duplicates().cloned();
        let stopped: HashSet<_> = repeated.chain(false_keys(&node, place)).collect();
        let input = Arc::clone(input);
        if stopped.is_empty() { input } else { Arc::new(Fence { input, stopped }) }
    };
    let inputs: Vec<_> = node.children().into_iter().enumerate().map(fenced).collect();
    if !inputs.iter().any(|input| input.is::<Fence>()) {
        return Ok(Transformed::no(node));
    }
    replace_children_if_necessary(node, inputs).map(Transformed::yes)
}

/// A semi join also sends a filter on its key to the other input, under the same name. These are
/// the names that mean another column there.
fn false_keys(node: &Plan, input: usize) -> Vec<String> {
    let Some(join) = node.downcast_ref::<HashJoinExec>() else { return Vec::new() };
    let name = |key: &Expr| key.downcast_ref::<Column>().map(|column| column.name().to_owned());
    let false_key = |(left, right): &(Expr, Expr)| match (join.join_type(), input) {
        _ if name(left) == name(right) => None,
        (JoinType::LeftSemi, 1) => name(left),
        (JoinType::RightSemi, 0) => name(right),
        _ => None,
    };
    join.on().iter().filter_map(false_key).collect()
}

/// Stops the filters on some names. It stands in a plan only while filters are pushed down.
#[derive(Debug)]
struct Fence {
    input: Plan,
    stopped: HashSet<String>,
}

impl DisplayAs for Fence {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Fence {
    fn name(&self) -> &str {
        "Fence"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Expr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { input: children.remove(0), stopped: self.stopped.clone() }))
    }

    fn execute(&self, at: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(at, context)
    }

    fn gather_filters_for_pushdown(
        &self,
        _: FilterPushdownPhase,
        filters: Vec<Expr>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        let schema = self.schema();
        let open = schema.fields().iter().positions(|field| !self.stopped.contains(field.name()));
        let passed = ChildFilterDescription::from_child_with_allowed_indices(
            &filters,
            open.collect(),
            &self.input,
        )?;
        Ok(FilterDescription::new().with_child(passed))
    }
}
