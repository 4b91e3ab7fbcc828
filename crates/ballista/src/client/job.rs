//! One job: sent, kept alive by its lease, and ended when its rows are read or dropped.

use std::time::Instant;

use ballista_core::config::BALLISTA_JOB_NAME;
use ballista_core::execution_plans::execute_physical_plan;
use ballista_core::extension::SessionConfigExt;
use datafusion::arrow::array::RecordBatch;
use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::MetricBuilder;
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use lakeway_core::{Error, Properties, Result, io};
use lakeway_formats::Write;
use tokio::task::AbortHandle;
use uuid::Uuid;

use super::exec::ClusterExec;
use crate::desk::{Desk, HOLD, JOB_PREFIX, Lease, RELEASE, RENEW_EVERY, Secret};
use crate::failure;
use crate::plan::Shipment;

/// Runs the plan of `exec`, and gives its rows; or writes them, and gives the lists of files.
pub(super) async fn run(
    exec: &ClusterExec,
    context: &TaskContext,
    write: Option<&Write>,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let desk = exec.desk.clone();
    desk.require_cores().await?;
    let started = Instant::now();
    let mut shipment = Shipment::new(context.session_config().options());
    let (plan, bytes) = shipment.pack(&exec.plan, write)?;
    MetricBuilder::new(&exec.metrics).subset_time("packing_time", 0).add_elapsed(started);
    MetricBuilder::new(&exec.metrics).counter("plan_bytes", 0).add(bytes);

    let Shipment { config, codec, ticket, secrets, .. } = shipment;
    let job = format!("{JOB_PREFIX}{}", Uuid::new_v4());
    let config = config.set_str(BALLISTA_JOB_NAME, &job);
    let held = Holder { desk: desk.clone(), job: job.clone(), ticket, secrets }.hold().await?;
    let (url, own) = (desk.url(), config.ballista_config());
    let explain = move |error: DataFusionError| {
        failure::unpack(&error).unwrap_or_else(|| Error::from(error).context(&desk))
    };
    let run = async move {
        let run = execute_physical_plan::<PhysicalPlanNode>(url, &own, plan, &codec, job, config);
        Ok(run.await)
    };
    let batches = io::run(run).await?.map_err(&explain)?;
    // The executors keep the rows only while the lease is held.
    let batches = batches.inspect(move |_| _ = &held);
    Ok(batches.map_err(explain).boxed())
}

struct Holder {
    desk: Desk,
    job: String,
    ticket: String,
    secrets: Vec<Properties>,
}

/// Dropping it cancels the job, and has the cluster forget its secrets and its rows.
struct Held {
    desk: Desk,
    job: String,
    renewing: AbortHandle,
}

impl Holder {
    async fn hold(self) -> Result<Held> {
        self.renew().await?;
        let (desk, job) = (self.desk.clone(), self.job.clone());
        let renewing = io::handle()?.spawn(async move {
            loop {
                tokio::time::sleep(RENEW_EVERY).await;
                if let Err(error) = self.renew().await {
                    tracing::warn!("cannot renew a job's lease: {error}");
                }
            }
        });
        Ok(Held { desk, job, renewing: renewing.abort_handle() })
    }

    async fn renew(&self) -> Result<()> {
        let mut secrets = Vec::new();
        for properties in &self.secrets {
            let current = properties.current().await?;
            secrets.push(Secret {
                properties: current.iter().map(|(key, value)| (key.into(), value.into())).collect(),
                expires: properties.renewal().is_some(),
            });
        }
        let lease = Lease { job: self.job.clone(), ticket: self.ticket.clone(), secrets };
        self.desk.call(HOLD, &lease).await
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.renewing.abort();
        let (desk, job) = (self.desk.clone(), self.job.clone());
        // If this fails, the lease runs out.
        drop(io::spawn_to_end(async move { desk.call::<()>(RELEASE, &job).await }));
    }
}
