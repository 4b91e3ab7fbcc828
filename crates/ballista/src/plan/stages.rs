//! Where Ballista's way of cutting a plan into stages and tasks would change its result.
//!
//! Tasks share no memory, and Ballista picks a join's mode and sides anew from sizes, without a look
//! at what the nodes above rely on. So it is shown only the sizes that leave the plan right.

use std::sync::Arc;

use ballista_core::JobId;
use ballista_scheduler::planner::{DefaultDistributedPlanner, DistributedPlanner};
use datafusion::common::JoinType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNode;
use datafusion::physical_expr::Partitioning;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode,
};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary,
};
use lakeway_core::{Error, Result};

use super::{PassExec, Plan, Role, cannot_send};

/// `node`, whose inputs are fitted already, with the partitioning and order that it had.
pub(super) fn fit(node: Plan, partitions: usize) -> Result<Plan> {
    if node.is::<ScalarSubqueryExec>() {
        return Err(cannot_send("a nested scalar subquery"));
    }
    if node.is::<RepartitionExec>() {
        let order = node.output_ordering().cloned();
        let dealt = end_stage(node)?;
        // A shuffle keeps no order.
        return Ok(match order {
            Some(order) => Arc::new(SortExec::new(order, dealt).with_preserve_partitioning(true)),
            None => dealt,
        });
    }
    if node.is::<CoalescePartitionsExec>() || node.is::<SortPreservingMergeExec>() {
        return end_stage(node);
    }
    let [left, right] = node.children()[..] else { return Ok(node) };
    let (mut left, mut right) = (Arc::clone(left), Arc::clone(right));
    if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        if *join.partition_mode() == PartitionMode::CollectLeft {
            if needs_all_of_right(*join.join_type()) && !join.null_aware {
                return partitioned(join, partitions);
            }
            left = broadcast(left)?;
        }
    } else if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() {
        left = gathered(left)?;
        if needs_all_of_right(*join.join_type()) {
            right = gathered(right)?;
        }
    } else if node.is::<CrossJoinExec>() {
        left = gathered(left)?;
    } else {
        return Ok(node);
    }
    if node.output_ordering().is_some() {
        right = PassExec::over(right, Role::Opaque);
    }
    // A join can give rows for hours from one batch, and a task is cancelled only when it yields.
    Ok(Arc::new(CooperativeExec::new(replace_children_if_necessary(node, vec![left, right])?)))
}

/// Whether a left row's fate depends on every partition of the right side.
fn needs_all_of_right(kind: JoinType) -> bool {
    use JoinType::{Full, Left, LeftAnti, LeftMark, LeftSemi};
    matches!(kind, Full | Left | LeftAnti | LeftMark | LeftSemi)
}

/// `node` with its input as the top of a stage.
fn end_stage(node: Plan) -> Result<Plan> {
    let top = |input: &Plan| PassExec::over(Arc::clone(input), Role::Opaque);
    let inputs = node.children().into_iter().map(top).collect();
    Ok(replace_children_if_necessary(node, inputs)?)
}

/// One partition that is computed once, however many tasks read it.
pub(super) fn gathered(plan: Plan) -> Result<Plan> {
    let is_gathered = plan.is::<CoalescePartitionsExec>() || plan.is::<SortPreservingMergeExec>();
    let whole =
        if is_gathered { plan } else { end_stage(Arc::new(CoalescePartitionsExec::new(plan)))? };
    Ok(PassExec::over(whole, Role::Whole))
}

/// Ballista takes the gathering off a join's left side, and would lose a limit with it.
fn broadcast(left: Plan) -> Result<Plan> {
    let rows = match left.downcast_ref::<CoalescePartitionsExec>() {
        Some(gather) if gather.fetch().is_none() => Arc::clone(gather.input()),
        _ => left,
    };
    Ok(Arc::new(CoalescePartitionsExec::new(PassExec::over(rows, Role::Broadcast))))
}

fn partitioned(join: &HashJoinExec, count: usize) -> Result<Plan> {
    let (left_keys, right_keys) = join.on().iter().cloned().unzip();
    let deal = |side: &Plan, keys| {
        let by_key = Partitioning::Hash(keys, count);
        end_stage(Arc::new(RepartitionExec::try_new(Arc::clone(side), by_key)?))
    };
    let sides = vec![deal(join.left(), left_keys)?, deal(join.right(), right_keys)?];
    let builder = join.builder().with_partition_mode(PartitionMode::Partitioned);
    let joined = builder.with_new_children(sides)?.build_exec()?;
    match join.properties().partitioning.partition_count() {
        1 => gathered(joined),
        _ => Ok(joined),
    }
}

/// Cuts `plan` as the scheduler will. That can leave an exchange inside a stage, where each task
/// would deal out only its own rows.
pub(super) fn check(plan: Plan, options: &ConfigOptions) -> Result<()> {
    let job = JobId::new("rehearsal");
    let stages = DefaultDistributedPlanner::new().plan_query_stages(&job, plan, options);
    for stage in stages.map_err(Error::unsupported)? {
        if (stage as Plan).exists(|node| Ok(node.is::<RepartitionExec>()))? {
            return Err(Error::unsupported("Ballista cannot cut it into stages"));
        }
    }
    Ok(())
}
