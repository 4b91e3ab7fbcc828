//! The one commit loop: load the table, work out the updates, and try to make them current.

mod snapshot;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use iceberg::TableUpdate;
use lakeway_core::{Error, ErrorKind, Result, TableName};
use lakeway_storage::Uncommitted;

pub(crate) use self::snapshot::append;
use crate::backend::Backend;
use crate::state::TableState;

/// Java's default of 4 makes a handful of busy writers fail.
const DEFAULT_RETRIES: usize = 30;
const DEFAULT_MIN_WAIT_MS: u64 = 20;
const DEFAULT_MAX_WAIT_MS: u64 = 2000;

/// A change that can be worked out again after another writer's commit.
#[async_trait]
pub(crate) trait Change: Send + Sync {
    /// The updates that make the change on top of `base`. Files that serve only this attempt go in
    /// `attempt`. An error ends the commit, whatever its kind.
    async fn updates(&self, base: &TableState, attempt: &Uncommitted) -> Result<Vec<TableUpdate>>;
}

/// Commits to one table.
#[derive(Debug, Clone)]
pub(crate) struct Committer {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) name: TableName,
}

impl Committer {
    /// Makes `change` to the table that `seen` was loaded from, or creates the table that it stages.
    pub(crate) async fn commit(
        &self,
        seen: &TableState,
        change: &dyn Change,
    ) -> Result<TableState> {
        let millis = |key, default| {
            seen.property(key).map(|ms| Duration::from_millis(ms.unwrap_or(default)))
        };
        let mut waits = ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(millis("commit.retry.min-wait-ms", DEFAULT_MIN_WAIT_MS)?)
            .with_max_delay(millis("commit.retry.max-wait-ms", DEFAULT_MAX_WAIT_MS)?)
            .with_total_delay(Some(millis("commit.retry.total-timeout-ms", 30 * 60 * 1000)?))
            .with_max_times(seen.property("commit.retry.num-retries")?.unwrap_or(DEFAULT_RETRIES))
            .build();
        loop {
            let base = self.reload(seen).await?;
            let attempt = Uncommitted::new(Arc::clone(&base.storage));
            let updates = change.updates(&base, &attempt).await?;
            if updates.is_empty() && base.metadata_file.is_some() {
                return Ok(base);
            }
            match attempt.settle(self.backend.commit(&self.name, &base, updates)).await {
                Err(error) if error.kind() == ErrorKind::Conflict => match waits.next() {
                    Some(wait) => tokio::time::sleep(wait).await,
                    None => return Err(error.context("gave up after many tries")),
                },
                outcome => return outcome,
            }
        }
    }

    async fn reload(&self, seen: &TableState) -> Result<TableState> {
        if seen.metadata_file.is_none() {
            return Ok(seen.clone());
        }
        let current = self.backend.load(&self.name).await?;
        if current.metadata.uuid() != seen.metadata.uuid() {
            return Err(Error::conflict("it was dropped and made again in the meantime"));
        }
        Ok(current)
    }
}
