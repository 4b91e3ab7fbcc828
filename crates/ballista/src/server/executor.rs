//! The executor.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use lakeway_core::{Error, Result, ResultExt};

use super::{HEARTBEAT, Worker};
use crate::MAX_MESSAGE_BYTES;
use crate::desk::Desk;
use crate::plan::Codec;

/// Runs a scheduler's tasks. It needs no settings for any catalog.
#[derive(Debug)]
pub struct Executor {
    desk: Desk,
    listen: SocketAddr,
    host: Option<String>,
    cores: Option<NonZero<usize>>,
    folder: PathBuf,
}

impl Executor {
    /// For the scheduler at `df://HOST:PORT`. It listens on two free ports of loopback.
    pub fn new(scheduler: &str) -> Result<Self> {
        Ok(Self {
            desk: Desk::at(scheduler)?,
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            host: None,
            cores: None,
            folder: std::env::temp_dir(),
        })
    }

    /// Listens on this port and the next; for port 0, on two free ones.
    #[must_use]
    pub fn with_listen(self, listen: SocketAddr) -> Self {
        Self { listen, ..self }
    }

    /// The name that others reach it by; by default, the address that the scheduler sees.
    #[must_use]
    pub fn with_advertised_host(self, host: impl Into<String>) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// How many partitions it works on at once; by default, one for each core.
    #[must_use]
    pub fn with_cores(self, cores: NonZero<usize>) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// Where it makes its folder for shuffles and spills; by default, the temporary one.
    #[must_use]
    pub fn with_work_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..self }
    }

    /// Serves until the process gets SIGINT or SIGTERM, and then finishes the tasks that it has.
    pub async fn serve(self) -> Result<()> {
        self.desk.cores().await?;
        let folder = tempfile::TempDir::with_prefix_in("lakeway-executor-", &self.folder);
        let folder = folder.map_err(Error::invalid).context(|| "the work folder")?;
        let (port, grpc_port) = ports(self.listen)?;
        let worker = Arc::new(Worker::new(self.desk.clone()));
        let config = ExecutorProcessConfig {
            bind_host: match self.listen.ip() {
                IpAddr::V4(ip) => ip.to_string(),
                IpAddr::V6(ip) => format!("[{ip}]"),
            },
            external_host: self.host,
            port,
            grpc_port,
            scheduler_host: self.desk.host,
            scheduler_port: self.desk.port,
            vcores: self.cores.map_or_else(lakeway_core::io::cores, NonZero::get),
            work_dir: Some(folder.path().display().to_string()),
            grpc_max_decoding_message_size: MAX_MESSAGE_BYTES,
            grpc_max_encoding_message_size: MAX_MESSAGE_BYTES,
            executor_heartbeat_interval_seconds: HEARTBEAT,
            override_physical_codec: Some(Arc::new(Codec::for_executor(worker))),
            ..ExecutorProcessConfig::default()
        };
        start_executor_process(Arc::new(config)).await.map_err(Error::failed)
    }
}

/// Ballista announces the ports that it was given, so free ones are found first.
fn ports(address: SocketAddr) -> Result<(u16, u16)> {
    let next = if address.port() == 0 { 0 } else { address.port().saturating_add(1) };
    let find = || {
        let both = [TcpListener::bind(address)?, TcpListener::bind((address.ip(), next))?];
        Ok((both[0].local_addr()?.port(), both[1].local_addr()?.port()))
    };
    find().map_err(|error: std::io::Error| {
        Error::invalid(format!("cannot listen on {address}: {error}"))
    })
}
