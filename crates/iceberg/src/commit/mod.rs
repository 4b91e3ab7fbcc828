//! The one commit loop: load the table, work out the updates, and try to make them current.

mod checks;
mod merge;
mod removal;
mod snapshot;
mod summary;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use iceberg::TableUpdate;
use iceberg::spec::MAIN_BRANCH;
use lakeway_core::{Error, ErrorKind, Result, TableName};
use lakeway_storage::{Location, Uncommitted};

pub(crate) use self::checks::Checks;
pub(crate) use self::merge::pack;
pub(crate) use self::removal::Removal;
pub(crate) use self::snapshot::{NewSnapshot, Target, now_ms};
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

/// A change that needs no file of its own.
#[async_trait]
impl<F: Fn(&TableState) -> Result<Vec<TableUpdate>> + Send + Sync> Change for F {
    async fn updates(&self, base: &TableState, _: &Uncommitted) -> Result<Vec<TableUpdate>> {
        self(base)
    }
}

/// Commits to one table.
#[derive(Debug, Clone)]
pub(crate) struct Committer {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) name: TableName,
}

impl Committer {
    /// The main branch of the table in `state`.
    pub(crate) fn main(&self, state: TableState) -> Target {
        Target { committer: self.clone(), state, branch: MAIN_BRANCH.into() }
    }

    /// Makes `change` to the table that `seen` was loaded from, or creates the table that it stages.
    #[tracing::instrument(level = "debug", skip_all, fields(table = %self.name))]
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
                Ok(next) => {
                    metrics::counter!("lakeway_commits", "format" => "iceberg").increment(1);
                    delete_old_metadata(&base, &next).await;
                    return Ok(next);
                }
                Err(error) if error.kind() == ErrorKind::Conflict => match waits.next() {
                    Some(wait) => {
                        metrics::counter!("lakeway_commit_retries").increment(1);
                        tokio::time::sleep(wait).await;
                    }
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

/// Deletes the metadata files that a commit pushed out of the log, if the table asks for that.
async fn delete_old_metadata(base: &TableState, next: &TableState) {
    if next.property("write.metadata.delete-after-commit.enabled").ok().flatten() == Some(true) {
        let kept = next.metadata.metadata_log();
        let old = base.metadata.metadata_log().iter().map(|log| &log.metadata_file);
        let old = old.filter(|file| kept.iter().all(|log| log.metadata_file != **file));
        if let Err(error) =
            next.storage.delete(old.filter_map(|file| Location::parse(file).ok()).collect()).await
        {
            tracing::warn!(%error, "an old metadata file was left behind");
        }
    }
}
