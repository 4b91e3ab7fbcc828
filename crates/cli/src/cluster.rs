//! `lakeway scheduler` and `lakeway executor`.

use std::net::SocketAddr;
use std::num::NonZero;
use std::path::PathBuf;

use lakeway::Result;
use lakeway::datafusion::prelude::SessionContext;

#[derive(clap::Subcommand)]
pub(crate) enum Server {
    /// Hands the statements of sessions to executors
    Scheduler {
        /// Where to listen; anyone who reaches it can run jobs
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50050")]
        listen: SocketAddr,

        /// The name that executors reach it by [default: its address]
        #[arg(long, value_name = "HOST")]
        advertise: Option<String>,
    },
    /// Runs a scheduler's tasks
    Executor {
        /// The scheduler, as df://HOST:PORT
        #[arg(long, value_name = "URL")]
        scheduler: String,

        /// Where to listen: on this port and the next, or for 0 on two free ones
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
        listen: SocketAddr,

        /// The name that others reach it by [default: the address that the scheduler sees]
        #[arg(long, value_name = "HOST")]
        advertise: Option<String>,

        /// How many partitions to work on at once [default: one for each core]
        #[arg(long, value_name = "N")]
        cores: Option<NonZero<usize>>,

        /// Where to keep shuffles and spills [default: the temporary folder]
        #[arg(long, value_name = "DIR")]
        work_dir: Option<PathBuf>,
    },
}

#[cfg(feature = "ballista")]
pub(crate) async fn serve(server: &Server) -> Result<()> {
    use lakeway::ballista::{Executor, Scheduler};
    match server {
        Server::Scheduler { listen, advertise } => {
            let scheduler = Scheduler::bind(*listen).await?;
            let scheduler = advertise.iter().fold(scheduler, Scheduler::with_advertised_host);
            crate::failure::tell(&format!("scheduler at {}", scheduler.url()));
            scheduler.serve().await
        }
        Server::Executor { scheduler, listen, advertise, cores, work_dir } => {
            let executor = Executor::new(scheduler)?.with_listen(*listen);
            let executor = advertise.iter().fold(executor, Executor::with_advertised_host);
            let executor = cores.iter().copied().fold(executor, Executor::with_cores);
            work_dir.iter().fold(executor, Executor::with_work_folder).serve().await
        }
    }
}

#[cfg(feature = "ballista")]
pub(crate) async fn join(ctx: &SessionContext, scheduler: &str) -> Result<()> {
    lakeway::ballista::Cluster::connect(scheduler).await?.install(ctx);
    Ok(())
}

#[cfg(not(feature = "ballista"))]
pub(crate) async fn serve(_: &Server) -> Result<()> {
    Err(left_out())
}

#[cfg(not(feature = "ballista"))]
pub(crate) async fn join(_: &SessionContext, _: &str) -> Result<()> {
    Err(left_out())
}

#[cfg(not(feature = "ballista"))]
fn left_out() -> lakeway::Error {
    lakeway::Error::unsupported("this `lakeway` was built without the feature `ballista`")
}
