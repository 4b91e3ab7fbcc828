//! The procedures of `CALL catalog.system.*`.

mod adopt;
mod compact;
mod expire;
mod migrate;
mod orphans;

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::execution::SessionState;
use iceberg::TableUpdate;
use iceberg::spec::{MAIN_BRANCH, SnapshotReference};
use lakeway_core::{Error, Procedure, Result, ResultExt, io};

use crate::commit::Committer;
use crate::state::TableState;

impl Committer {
    pub(crate) async fn call(
        self,
        procedure: Procedure,
        session: &SessionState,
    ) -> Result<RecordBatch> {
        let table = self.context();
        let outcome = match procedure {
            Procedure::Migrate { .. } => Err(Error::unsupported(
                "`migrate` needs a `hybrid` catalog, which has the Hive table too",
            )),
            Procedure::Snapshot { source, location, properties } => {
                adopt::snapshot(self, source, location, properties).await
            }
            Procedure::AddFiles { source, partition_filter, check_duplicate_files } => {
                adopt::add_files(self, source, &partition_filter, check_duplicate_files).await
            }
            Procedure::RegisterTable { metadata_file } => {
                io::run_to_end(register(self, metadata_file)).await
            }
            Procedure::RollbackToSnapshot { snapshot_id } => {
                io::run_to_end(roll_back(self, snapshot_id)).await
            }
            Procedure::ExpireSnapshots { older_than, retain_last, snapshot_ids } => {
                io::run_to_end(expire::Expiry { older_than, retain_last, snapshot_ids }.run(self))
                    .await
            }
            Procedure::RewriteDataFiles { strategy, sort_order, options, filter } => {
                compact::Compaction { strategy, sort_order, options, filter }
                    .run(self, session)
                    .await
            }
            Procedure::RemoveOrphanFiles { older_than, location, dry_run } => {
                orphans::remove(&self, older_than, location, dry_run).await
            }
        };
        // A backend's errors name the table already.
        match outcome {
            Err(error) if error.to_string().contains(&table) => Err(error),
            outcome => outcome.context(|| table),
        }
    }
}

/// One row of counts.
fn numbers<'a>(values: impl IntoIterator<Item = (&'a str, Option<i64>)>) -> Result<RecordBatch> {
    let column = |(name, value)| (name, Arc::new(Int64Array::from(vec![value])) as ArrayRef, true);
    Ok(RecordBatch::try_from_iter_with_nullable(values.into_iter().map(column))?)
}

async fn register(committer: Committer, metadata_file: String) -> Result<RecordBatch> {
    let state = committer.backend.register(&committer.name, &metadata_file).await?;
    let current = state.metadata.current_snapshot();
    let total = |key: &str| current?.summary().additional_properties.get(key)?.parse().ok();
    numbers([
        ("current_snapshot_id", state.metadata.current_snapshot_id()),
        ("total_records_count", total("total-records")),
        ("total_data_files_count", total("total-data-files")),
    ])
}

async fn roll_back(committer: Committer, snapshot_id: i64) -> Result<RecordBatch> {
    let seen = committer.backend.load(&committer.name).await?;
    let change = |base: &TableState| {
        let is_ancestor =
            base.ancestors(base.head(MAIN_BRANCH)).any(|s| s.snapshot_id() == snapshot_id);
        let main = base.refs.get(MAIN_BRANCH).filter(|_| is_ancestor);
        let main = main.ok_or_else(|| {
            Error::invalid(format!("snapshot {snapshot_id} is not an ancestor of the current one"))
        })?;
        let reference = SnapshotReference::new(snapshot_id, main.retention.clone());
        Ok(vec![TableUpdate::SetSnapshotRef { ref_name: MAIN_BRANCH.into(), reference }])
    };
    committer.commit(&seen, &change).await?;
    numbers([
        ("previous_snapshot_id", seen.metadata.current_snapshot_id()),
        ("current_snapshot_id", Some(snapshot_id)),
    ])
}
