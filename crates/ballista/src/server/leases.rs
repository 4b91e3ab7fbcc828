//! The leases that sessions hold on their jobs. A job without one is cancelled.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use ballista_core::error::Result;
use ballista_core::serde::protobuf::job_status::Status::{Queued, Running};
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use parking_lot::Mutex;

use crate::desk::{
    Claim, HOLD, JOB_PREFIX, LEASE_LIFE, Lease, RELEASE, SECRET, STATUS, Secret, Status, VERSION,
};

const SWEEP_EVERY: Duration = Duration::from_secs(1);

type Server = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;
type Shared = State<Arc<Leases>>;

pub(super) struct Leases {
    server: Server,
    /// By job, each with when it was last renewed.
    held: Mutex<HashMap<String, (Lease, Instant)>>,
}

impl Leases {
    pub(super) fn new(server: Server) -> Arc<Self> {
        Arc::new(Self { server, held: Mutex::default() })
    }

    pub(super) fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route(STATUS, post(status))
            .route(HOLD, post(hold))
            .route(RELEASE, post(release))
            .route(SECRET, post(secret))
            .with_state(Arc::clone(self))
    }

    pub(super) async fn watch(&self) {
        let mut cleaned = Vec::new();
        loop {
            tokio::time::sleep(SWEEP_EVERY).await;
            match self.sweep(&cleaned).await {
                Ok(now_clean) => cleaned = now_clean,
                // A job can go while the list is made.
                Err(error) => tracing::debug!("cannot list the jobs: {error}"),
            }
        }
    }

    /// Returns the jobs whose rows are deleted, now or before.
    async fn sweep(&self, cleaned: &[String]) -> Result<Vec<String>> {
        self.held.lock().retain(|_, (_, renewed)| renewed.elapsed() < LEASE_LIFE);
        let mut now_clean = Vec::new();
        for job in self.server.state.task_manager.get_all_jobs().await? {
            let name = job.job_name;
            if !name.starts_with(JOB_PREFIX) || self.held.lock().contains_key(&name) {
                continue;
            }
            if matches!(job.status.status, Some(Queued(_) | Running(_))) {
                tracing::info!("cancelling job {}, which its session gave up", job.job_id);
                self.server.cancel_job(job.job_id).await?;
                continue;
            }
            if !cleaned.contains(&name) {
                self.server.state.executor_manager.clean_up_job_data(job.job_id);
            }
            now_clean.push(name);
        }
        Ok(now_clean)
    }
}

async fn status(State(leases): Shared) -> Json<Status> {
    let executors = leases.server.state.executor_manager.get_executors_state().await;
    let cores = executors.iter().flatten().map(|(about, ..)| about.specification.vcores as usize);
    Json(Status { version: VERSION.into(), cores: cores.sum() })
}

async fn hold(State(leases): Shared, Json(lease): Json<Lease>) -> Json<()> {
    leases.held.lock().insert(lease.job.clone(), (lease, Instant::now()));
    Json(())
}

async fn release(State(leases): Shared, Json(job): Json<String>) -> Json<()> {
    leases.held.lock().remove(&job);
    Json(())
}

async fn secret(State(leases): Shared, Json(claim): Json<Claim>) -> Json<Option<Secret>> {
    let held = leases.held.lock();
    let lease = held.values().find(|(lease, _)| lease.ticket == claim.ticket);
    Json(lease.and_then(|(lease, _)| lease.secrets.get(claim.place).cloned()))
}
