//! Ctrl-C.

use std::time::Duration;

use lakeway::datafusion::common::runtime::SpawnedTask;
use tokio::runtime::Handle;
use tokio::signal::ctrl_c;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::failure::{Failure, INTERRUPTED};

/// How long a cancelled statement's tasks get to notice.
const GRACE: Duration = Duration::from_secs(10);

/// Runs `work` until Ctrl-C drops it. A commit that has begun is then waited for, so that it frees
/// its lock. A second Ctrl-C exits at once, even while a write to a full pipe blocks this thread.
pub(crate) async fn interruptible(
    work: impl Future<Output = Result<(), Failure>>,
) -> Result<(), Failure> {
    let (cancel, cancelled) = oneshot::channel();
    let _watcher = SpawnedTask::spawn(async move {
        if ctrl_c().await.is_ok() {
            _ = cancel.send(());
            if ctrl_c().await.is_ok() {
                std::process::exit(INTERRUPTED.into());
            }
        }
    });
    let tasks = || Handle::current().metrics().num_alive_tasks();
    let idle = tasks();
    let outcome = tokio::select! {
        biased;
        Ok(()) = cancelled => Err(Failure::Interrupted),
        outcome = work => outcome,
    };
    // A write's tasks start its cleanup as they are dropped, which is only when they next pause.
    let dropped = async {
        while matches!(outcome, Err(Failure::Interrupted)) && tasks() > idle {
            sleep(Duration::from_millis(5)).await;
        }
    };
    _ = timeout(GRACE, dropped).await;
    lakeway::io::settle().await;
    outcome
}
