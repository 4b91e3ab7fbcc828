//! Orders a query's inner joins by the tables' row counts and bounds. DataFusion keeps the order in
//! which they were written, and only picks each one's sides.

mod graph;
mod order;

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::statistics::StatisticsContext;
use datafusion::physical_plan::{ExecutionPlan, StatisticsArgs, replace_children_if_necessary};

use self::graph::Graph;

type Plan = Arc<dyn ExecutionPlan>;

/// `state` with the rule, if `plan` has a join. The session itself stays as it is.
pub(crate) fn ordering(state: SessionState, plan: &LogicalPlan) -> Result<SessionState> {
    let walk = plan.apply_with_subqueries(|node| match node {
        LogicalPlan::Join(_) | LogicalPlan::Subquery(_) => Ok(TreeNodeRecursion::Stop),
        _ => Ok(TreeNodeRecursion::Continue),
    });
    let mut rules = state.physical_optimizers().to_vec();
    let place = rules.iter().position(|rule| rule.name() == "join_selection");
    let is_wanted =
        walk? == TreeNodeRecursion::Stop && state.config_options().optimizer.join_reordering;
    let Some(place) = place.filter(|_| is_wanted) else { return Ok(state) };
    rules.insert(place + 1, Arc::new(JoinOrder));
    let id = state.session_id().to_owned();
    let builder = SessionStateBuilder::new_from_existing(state).with_session_id(id);
    Ok(builder.with_physical_optimizer_rules(rules).build())
}

#[derive(Debug)]
struct JoinOrder;

impl PhysicalOptimizerRule for JoinOrder {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let optimize = |input: &Plan| self.optimize(Arc::clone(input), options);
        if let Some(mut graph) = Graph::of(&plan)? {
            for input in &mut graph.inputs {
                input.plan = optimize(&input.plan)?;
            }
            return graph.build(&order::best(&graph), options);
        }
        let inputs = plan.children().into_iter().map(optimize).collect::<Result<_>>()?;
        let plan = replace_children_if_necessary(plan, inputs)?;
        if let Some(join) = plan.downcast_ref::<HashJoinExec>()
            && *join.partition_mode() == PartitionMode::Partitioned
            && let (Some(build), Some(probe)) = (rows(join.left())?, rows(join.right())?)
            && mode(build, probe, options) == PartitionMode::CollectLeft
        {
            return join.builder().with_partition_mode(PartitionMode::CollectLeft).build_exec();
        }
        Ok(plan)
    }

    fn name(&self) -> &str {
        "lakeway_join_order"
    }

    /// A schema's metadata depends on which side of a join is the left.
    fn schema_check(&self) -> bool {
        false
    }
}

fn rows(plan: &Plan) -> Result<Option<f64>> {
    let statistics = StatisticsContext::new().compute(&**plan, &StatisticsArgs::new())?;
    Ok(statistics.num_rows.get_value().map(|&rows| (rows as f64).max(1.0)))
}

/// One hash table for all partitions spares the probe side a shuffle, and makes a cheaper dynamic
/// filter. But one core builds it while the others wait, so it must be small beside their share.
fn mode(build: f64, probe: f64, options: &ConfigOptions) -> PartitionMode {
    let (optimizer, cores) = (&options.optimizer, options.execution.target_partitions as f64);
    let small = optimizer.hash_join_single_partition_threshold_rows as f64;
    let is_cheap = small > 0.0 && (build < small || build * cores <= 2.0 * probe);
    match is_cheap || cores <= 1.0 || !optimizer.repartition_joins {
        true => PartitionMode::CollectLeft,
        false => PartitionMode::Partitioned,
    }
}
