//! What Lakeway adds to DataFusion's physical optimizer.

mod groups;
mod joins;

use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::statistics::StatisticsContext;
use datafusion::physical_plan::{ExecutionPlan, StatisticsArgs};
use datafusion::prelude::SessionContext;

use self::groups::EarlyGroups;
use self::joins::JoinOrder;

type Plan = Arc<dyn ExecutionPlan>;

/// Planning a scan is mostly waiting for files, so DataFusion's default of one for each core is too few.
const SCANS_AT_ONCE: usize = 16;

/// Gives `ctx.sql` and DataFrames what [`execute`](crate::execute) always has: inner joins in the
/// order of the tables' sizes, their scans planned side by side, and faster grouping by a rising key.
pub fn add_optimizer_rules(ctx: &SessionContext) {
    let state = ctx.state_ref();
    let mut state = state.write();
    *state = with_rules(state.clone());
}

/// `state` with the rules, if they could speed `plan` up. The session itself stays as it is.
pub(crate) fn for_plan(state: SessionState, plan: &LogicalPlan) -> Result<SessionState> {
    use LogicalPlan::{Aggregate, Join, Sort, Subquery};
    let walk = plan.apply_with_subqueries(|node| match node {
        Aggregate(_) | Join(_) | Sort(_) | Subquery(_) => Ok(TreeNodeRecursion::Stop),
        _ => Ok(TreeNodeRecursion::Continue),
    });
    Ok(if walk? == TreeNodeRecursion::Stop { with_rules(state) } else { state })
}

fn with_rules(mut state: SessionState) -> SessionState {
    if state.physical_optimizers().iter().any(|rule| rule.name() == JoinOrder.name()) {
        return state;
    }
    let at_once = &mut state.config_mut().options_mut().execution.planning_concurrency;
    if *at_once == lakeway_core::io::cores() {
        *at_once = SCANS_AT_ONCE.max(*at_once);
    }
    let mut rules = Vec::new();
    for rule in state.physical_optimizers().iter().cloned() {
        match rule.name() {
            "join_selection" => rules.extend([rule, Arc::new(JoinOrder)]),
            _ => rules.push(rule),
        }
    }
    rules.push(Arc::new(EarlyGroups));
    crate::rebuild(state).with_physical_optimizer_rules(rules).build()
}

fn rows(plan: &Plan) -> Result<Option<f64>> {
    let statistics = StatisticsContext::new().compute(&**plan, &StatisticsArgs::new())?;
    Ok(statistics.num_rows.get_value().map(|&rows| (rows as f64).max(1.0)))
}
