//! The last optimizer rule: which part of a plan goes to the cluster.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::analyze::AnalyzeExec;
use datafusion::physical_plan::replace_children_if_necessary;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use lakeway_formats::WriteExec;

use super::exec::ClusterExec;
use crate::desk::Desk;
use crate::plan::{PassExec, Plan, Role, Shipment};

pub(super) const NAME: &str = "lakeway_cluster";

#[derive(Debug)]
pub(super) struct Distribute(pub(super) Desk);

impl PhysicalOptimizerRule for Distribute {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        if belongs_to_session(&plan) {
            let place = |input: &Plan| self.optimize(Arc::clone(input), options);
            let inputs = plan.children().into_iter().map(place).collect::<Result<_>>()?;
            return replace_children_if_necessary(plan, inputs);
        }
        Ok(match Shipment::rehearse(&plan, options) {
            Ok(()) => Arc::new(ClusterExec::new(self.0.clone(), plan)),
            Err(reason) => PassExec::over(plan, Role::Local(reason.to_string())),
        })
    }

    fn name(&self) -> &str {
        NAME
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Whether it commits, reports, or hands one input's result to another. Each input is a job.
fn belongs_to_session(plan: &Plan) -> bool {
    plan.is::<WriteExec>()
        || plan.is::<DataSinkExec>()
        || plan.is::<AnalyzeExec>()
        || plan.is::<ScalarSubqueryExec>()
}
