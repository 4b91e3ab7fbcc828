//! Keeps a partial aggregate's hash table small when rows arrive in the order of a key.
//!
//! Tables are often stored by id without saying so. A group that the scan has passed gets no more
//! rows, yet DataFusion keeps it, and the table outgrows the processor's cache. A partial aggregate
//! may hand its groups on at any time, so a wrong guess costs no correctness.

mod exec;
mod stretches;

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};

use self::exec::EarlyGroupsExec;
use super::{Plan, rows};

/// With fewer rows, the hash table stays small anyway.
const MIN_ROWS: f64 = 500_000.0;

#[derive(Debug)]
pub(super) struct EarlyGroups;

impl PhysicalOptimizerRule for EarlyGroups {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let wrapped = plan.transform_up(|node| {
            Ok(match node.downcast_ref().map(key_to_watch).transpose()?.flatten() {
                Some(key) => Transformed::yes(Arc::new(EarlyGroupsExec::new(node, key)) as Plan),
                None => Transformed::no(node),
            })
        });
        wrapped.data()
    }

    fn name(&self) -> &str {
        "lakeway_early_groups"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The place of the first integer key, if this is a large partial aggregate that keeps all its groups.
fn key_to_watch(aggregate: &AggregateExec) -> Result<Option<usize>> {
    let keeps_all = *aggregate.mode() == AggregateMode::Partial
        && aggregate.group_expr().is_single()
        && aggregate.limit_options().is_none()
        && aggregate.maintains_input_order() == [false];
    let schema = aggregate.input().schema();
    let keys = aggregate.group_expr().expr().iter();
    let key = (keys.filter_map(|(expr, _)| expr.downcast_ref().map(Column::index)))
        .find(|&at| matches!(schema.field(at).data_type(), DataType::Int32 | DataType::Int64));
    if !keeps_all || key.is_none() {
        return Ok(None);
    }
    Ok(rows(aggregate.input())?.filter(|&rows| rows >= MIN_ROWS).and(key))
}
