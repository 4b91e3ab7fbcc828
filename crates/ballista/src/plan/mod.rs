//! From the session's plan to one that Ballista can carry, and runs with the same result.

mod codec;
mod functions;
mod pass;
mod stages;
mod task;

use std::sync::Arc;

use ballista_core::config::{
    BALLISTA_ADAPTIVE_PLANNER_ENABLED, BALLISTA_BROADCAST_JOIN_THRESHOLD_BYTES,
    BALLISTA_CLIENT_GRPC_MAX_MESSAGE_SIZE, BallistaConfig,
};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::config::{ConfigOptions, Extensions};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::{EquivalenceProperties, Partitioning};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, PlanProperties};
use datafusion::prelude::SessionConfig;
use lakeway_core::{Error, Properties, Result};
use lakeway_formats::Write;
use uuid::Uuid;

pub(crate) use self::codec::Codec;
pub(crate) use self::pass::{PassExec, Role};
pub(crate) use self::task::TaskExec;
use crate::desk::Claim;
use crate::{MAX_MESSAGE_BYTES, recipe};

pub(crate) type Plan = Arc<dyn ExecutionPlan>;

/// A table in memory travels inside the plan.
const MAX_MEMORY_BYTES: usize = 64 << 20;

/// What goes with one job's plan.
pub(crate) struct Shipment {
    pub(crate) config: SessionConfig,
    pub(crate) codec: Codec,
    pub(crate) ticket: String,
    pub(crate) secrets: Vec<Properties>,
}

impl Shipment {
    pub(crate) fn new(session: &ConfigOptions) -> Self {
        // Ballista logs its settings, and an application's own could hold secrets.
        let options = session.clone().with_extensions(Extensions::new());
        let config = SessionConfig::from(options)
            .with_round_robin_repartition(false)
            .with_option_extension(BallistaConfig::default())
            // That planner would choose joins anew, which `stages` has fitted to the other one.
            .set_bool(BALLISTA_ADAPTIVE_PLANNER_ENABLED, false)
            .set_usize(BALLISTA_BROADCAST_JOIN_THRESHOLD_BYTES, pass::BROADCAST_BYTES + 1)
            .set_u64(BALLISTA_CLIENT_GRPC_MAX_MESSAGE_SIZE, MAX_MESSAGE_BYTES.into());
        Self {
            config,
            codec: Codec::for_session(session, false),
            ticket: Uuid::new_v4().to_string(),
            secrets: Vec::new(),
        }
    }

    /// Says why the cluster cannot run `plan`, if it cannot.
    pub(crate) fn rehearse(plan: &Plan, session: &ConfigOptions) -> Result<()> {
        let optimizer = &session.optimizer;
        if optimizer.enable_join_dynamic_filter_pushdown
            || optimizer.enable_topk_dynamic_filter_pushdown
            || optimizer.enable_aggregate_dynamic_filter_pushdown
        {
            return Err(Error::unsupported("dynamic filters are turned on"));
        }
        let codec = Codec::for_session(session, true);
        let mut shipment = Self { codec, ..Self::new(session) };
        let packed = shipment.translate(plan)?;
        if shipment.secrets.is_empty() {
            return Err(Error::unsupported("it reads no table's data"));
        }
        stages::check(shipment.round_trip(packed)?.0, shipment.config.options())
    }

    /// The plan to send, and its size in bytes. With `write`, its rows go to that table's files.
    pub(crate) fn pack(&mut self, plan: &Plan, write: Option<&Write>) -> Result<(Plan, usize)> {
        let mut plan = self.translate(plan)?;
        if let Some(write) = write {
            // Ballista makes a lost list again only if another stage reads it.
            plan = stages::gathered(recipe::write(self, write, plan)?)?;
        }
        self.round_trip(PassExec::over(plan, Role::Opaque))
    }

    /// What stands for `properties` in the plan.
    pub(crate) fn claim(&mut self, properties: Properties) -> Claim {
        let place = self.secrets.iter().position(|known| *known == properties);
        let place = place.unwrap_or_else(|| {
            self.secrets.push(properties);
            self.secrets.len() - 1
        });
        Claim { ticket: self.ticket.clone(), place }
    }

    fn translate(&mut self, plan: &Plan) -> Result<Plan> {
        let translated = Arc::clone(plan).transform_up(|node| {
            Ok(Transformed::yes(match node.children().len() {
                0 => self.leaf(node)?,
                _ => stages::fit(node, self.config.target_partitions())?,
            }))
        });
        Ok(translated?.data)
    }

    fn leaf(&mut self, leaf: Plan) -> Result<Plan> {
        let Some(source) = leaf.downcast_ref::<DataSourceExec>().map(DataSourceExec::data_source)
        else {
            // Ballista cannot share these out among tasks, so each gets a stage of its own.
            let is_known = leaf.is::<PlaceholderRowExec>() || leaf.is::<LazyMemoryExec>();
            return match leaf.output_partitioning().partition_count() {
                _ if leaf.is::<EmptyExec>() => recipe::nothing(&leaf),
                1 if is_known => stages::gathered(leaf),
                _ => Err(cannot_send(format!("`{}`", leaf.name()))),
            };
        };
        let Some(memory) = source.downcast_ref::<MemorySourceConfig>() else {
            return recipe::scan(self, &**source, leaf.schema());
        };
        let sizes = memory.partitions().iter().flatten().map(|batch| batch.get_array_memory_size());
        if sizes.sum::<usize>() > MAX_MEMORY_BYTES {
            return Err(cannot_send("a table of more than 64 MiB in memory"));
        }
        Ok(leaf)
    }

    /// The plan as the scheduler will see it, with the results of scalar subqueries filled in.
    fn round_trip(&self, plan: Plan) -> Result<(Plan, usize)> {
        let bytes = self.codec.encode_plan(plan)?;
        let context = TaskContext::default().with_session_config(self.config.clone());
        Ok((self.codec.decode_plan(&bytes, &context)?, bytes.len()))
    }
}

pub(crate) fn cannot_send(what: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("{what} cannot be sent to executors"))
}

pub(crate) fn unordered(schema: SchemaRef, partitioning: Partitioning) -> Arc<PlanProperties> {
    let equivalences = EquivalenceProperties::new(schema);
    let (emission, end) = (EmissionType::Incremental, Boundedness::Bounded);
    Arc::new(PlanProperties::new(equivalences, partitioning, emission, end))
}
