//! Waiting for a lock, the same way on both metastores.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use lakeway_core::{Error, Result, TableName, io};

use crate::check_name;

const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(5))
    .with_max_delay(Duration::from_millis(250))
    .with_factor(1.5)
    .with_jitter()
    .without_max_times();

/// The name that a table is locked under. It goes into a path, or into the server's SQL as it is.
pub(crate) fn lock_name(table: &TableName) -> Result<TableName> {
    check_name("schema", &table.schema)?;
    check_name("table", &table.table)?;
    Ok(TableName::new(table.schema.to_lowercase(), table.table.to_lowercase()))
}

/// Calls `is_acquired` until it says yes, or `timeout` has passed.
pub(crate) async fn wait_for_lock<F>(
    timeout: Duration,
    mut is_acquired: impl FnMut() -> F + Send + 'static,
) -> Result<()>
where
    F: Future<Output = Result<bool>> + Send,
{
    io::run(async move {
        let started = Instant::now();
        for pause in PAUSES.build() {
            if is_acquired().await? {
                return Ok(());
            } else if started.elapsed() >= timeout {
                break;
            }
            tokio::time::sleep(pause).await;
        }
        Err(Error::conflict(format!("another writer has held it for over {timeout:?}")))
    })
    .await
}
