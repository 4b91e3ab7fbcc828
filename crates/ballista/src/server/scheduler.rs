//! The scheduler.

use std::net::SocketAddr;
use std::sync::Arc;

use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::create_scheduler;
use lakeway_core::{Error, Result, ResultExt};
use tokio::net::TcpListener;
use tonic::service::Routes;

use super::leases::Leases;
use super::{HEARTBEAT, SILENCE};
use crate::MAX_MESSAGE_BYTES;
use crate::plan::Codec;

/// How long a finished job's plan stays in memory, in seconds.
const PLAN_LIFE: u64 = 60;
/// How long its rows stay on the executors' disks, unless its lease ends within [`PLAN_LIFE`].
const ROWS_LIFE: u64 = 3600;

/// Cuts plans into tasks, and hands those to executors. It reads no file and no catalog.
#[derive(Debug)]
pub struct Scheduler {
    listener: TcpListener,
    address: SocketAddr,
    host: String,
}

impl Scheduler {
    /// Listens on `address`, whose port may be 0. Executors call back to that address, or to this
    /// machine's name if it is `0.0.0.0`.
    pub async fn bind(address: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind(address).await.map_err(Error::invalid);
        let listener = listener.context(|| format!("cannot listen on {address}"))?;
        let address = listener.local_addr().map_err(Error::failed)?;
        let host = match address {
            _ if address.ip().is_unspecified() => whoami::hostname().map_err(Error::failed)?,
            SocketAddr::V4(address) => address.ip().to_string(),
            SocketAddr::V6(address) => format!("[{}]", address.ip()),
        };
        Ok(Self { listener, address, host })
    }

    /// Has executors call back to `host` instead.
    #[must_use]
    pub fn with_advertised_host(self, host: impl Into<String>) -> Self {
        Self { host: host.into(), ..self }
    }

    /// Its address, for [`Cluster`](crate::Cluster) and [`Executor`](crate::Executor).
    pub fn url(&self) -> String {
        format!("df://{}:{}", self.host, self.address.port())
    }

    /// Serves until it is dropped. Jobs are kept in memory only.
    pub async fn serve(self) -> Result<()> {
        let config = SchedulerConfig {
            external_host: self.host,
            bind_port: self.address.port(),
            override_physical_codec: Some(Arc::new(Codec::default())),
            grpc_client_max_message_size: MAX_MESSAGE_BYTES,
            executor_timeout_seconds: SILENCE,
            no_executors_grace_period_seconds: SILENCE,
            expire_dead_executor_interval_seconds: HEARTBEAT,
            finished_job_state_clean_up_interval_seconds: PLAN_LIFE,
            finished_job_data_clean_up_interval_seconds: ROWS_LIFE,
            ..SchedulerConfig::default()
        };
        let cluster = BallistaCluster::new_from_config(&config).await.map_err(Error::failed)?;
        let server = create_scheduler(cluster, Arc::new(config)).await.map_err(Error::failed)?;
        let calls = SchedulerGrpcServer::new(server.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES as usize)
            .max_encoding_message_size(MAX_MESSAGE_BYTES as usize);
        let leases = Leases::new(server);
        let routes = Routes::new(calls).into_axum_router().merge(leases.routes());
        let routes = routes.into_make_service_with_connect_info::<SocketAddr>();
        tokio::select! {
            served = axum::serve(self.listener, routes) => served.map_err(Error::failed),
            () = leases.watch() => Ok(()),
        }
    }
}
