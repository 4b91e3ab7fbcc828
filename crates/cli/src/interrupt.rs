//! Ctrl-C.

use lakeway::datafusion::common::runtime::SpawnedTask;
use tokio::signal::ctrl_c;
use tokio::sync::oneshot;

use crate::failure::{Failure, INTERRUPTED};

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
    let outcome = tokio::select! {
        biased;
        Ok(()) = cancelled => Err(Failure::Interrupted),
        outcome = work => outcome,
    };
    lakeway::io::settle().await;
    outcome
}
