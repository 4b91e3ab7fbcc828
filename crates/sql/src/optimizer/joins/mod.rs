//! Orders a query's inner joins by the tables' row counts and bounds. DataFusion keeps the order in
//! which they were written, and only picks each one's sides.

mod graph;
mod order;

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::replace_children_if_necessary;

use self::graph::Graph;
use super::{Plan, rows};

#[derive(Debug)]
pub(super) struct JoinOrder;

impl PhysicalOptimizerRule for JoinOrder {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        if !options.optimizer.join_reordering {
            return Ok(plan);
        }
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
