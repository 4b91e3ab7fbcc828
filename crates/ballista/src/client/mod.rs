//! The session's side: deciding what the cluster runs, and running it there.

mod exec;
mod job;
mod rule;
mod write;

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use lakeway_core::Result;
use lakeway_formats::Delegate;
use lakeway_sql::rebuild;

use self::rule::Distribute;
use self::write::ClusterWriter;
use crate::desk::Desk;

/// A scheduler that `lakeway scheduler` or [`Scheduler`](crate::Scheduler) started.
#[derive(Debug, Clone)]
pub struct Cluster {
    desk: Desk,
    cores: usize,
}

impl Cluster {
    /// Checks that the scheduler at `df://HOST:PORT` is of this version, and has an executor.
    pub async fn connect(address: &str) -> Result<Self> {
        let desk = Desk::at(address)?;
        Ok(Self { cores: desk.require_cores().await?, desk })
    }

    /// How many cores its executors had together.
    pub fn cores(&self) -> usize {
        self.cores
    }

    /// Makes the session run its statements here. It keeps its catalogs and its rules.
    ///
    /// This sets `target_partitions` to the number of [`cores`](Self::cores), and turns off dynamic
    /// filters, which cannot cross between processes. Add optimizer rules of your own first.
    pub fn install(&self, ctx: &SessionContext) {
        let state = ctx.state_ref();
        let mut state = state.write();
        let mut rules = state.physical_optimizers().to_vec();
        rules.retain(|rule| rule.name() != rule::NAME);
        rules.push(Arc::new(Distribute(self.desk.clone())));
        *state = rebuild(state.clone()).with_physical_optimizer_rules(rules).build();

        state.config_mut().set_extension(Arc::new(Delegate(Box::new(ClusterWriter))));
        let options = state.config_mut().options_mut();
        options.execution.target_partitions = self.cores;
        // A join that spills would wait for partitions that run in other processes.
        options.execution.enable_nlj_coordinated_fallback = false;
        let optimizer = &mut options.optimizer;
        optimizer.enable_dynamic_filter_pushdown = false;
        optimizer.enable_aggregate_dynamic_filter_pushdown = false;
        optimizer.enable_join_dynamic_filter_pushdown = false;
        optimizer.enable_topk_dynamic_filter_pushdown = false;
        // It only evens out the cores of one process.
        optimizer.enable_round_robin_repartition = false;
    }
}
