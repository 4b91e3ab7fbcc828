//! `expire_snapshots`.

use std::collections::HashSet;

use arrow::array::RecordBatch;
use iceberg::TableUpdate;
use iceberg::spec::{MAIN_BRANCH, SnapshotRetention};
use lakeway_core::{Error, Result, ResultExt};
use parking_lot::Mutex;

use super::numbers;
use crate::commit::{Committer, now_ms};
use crate::reachable::{self, FileKind};
use crate::state::TableState;

const DEFAULT_MAX_AGE_MS: i64 = 5 * 24 * 3600 * 1000;

const COUNTS: [(&str, FileKind); 6] = [
    ("deleted_data_files_count", FileKind::Data),
    ("deleted_position_delete_files_count", FileKind::PositionDeletes),
    ("deleted_equality_delete_files_count", FileKind::EqualityDeletes),
    ("deleted_manifest_files_count", FileKind::Manifest),
    ("deleted_manifest_lists_count", FileKind::ManifestList),
    ("deleted_statistics_files_count", FileKind::Statistics),
];

pub(super) struct Expiry {
    pub(super) older_than: Option<i64>,
    pub(super) retain_last: Option<i32>,
    pub(super) snapshot_ids: Vec<i64>,
}

impl Expiry {
    pub(super) async fn run(self, committer: Committer) -> Result<RecordBatch> {
        if self.retain_last.is_some_and(|count| count < 1) {
            return Err(Error::invalid("`retain_last` must be at least 1"));
        }
        let seen = committer.backend.load(&committer.name).await?;
        let before = Mutex::new(seen.clone());
        let change = |base: &TableState| {
            before.lock().clone_from(base);
            self.updates(base)
        };
        let after = committer.commit(&seen, &change).await?;

        let before = before.into_inner();
        let delete = async {
            let snapshots = before.metadata.snapshots().map(AsRef::as_ref);
            let expired: Vec<_> =
                snapshots.filter(|s| after.snapshot(s.snapshot_id()).is_none()).collect();
            let mut files = reachable::of_snapshots(&before, expired).await?;
            if !files.is_empty() {
                let kept =
                    reachable::of_table(&committer.backend.load(&committer.name).await?).await?;
                // Two spellings of a host, or two buckets that mirror each other, may name one file.
                let kept: HashSet<_> = kept.keys().map(|file| file.path()).collect();
                files.retain(|file, _| !kept.contains(file.path()));
            }
            before.storage.delete(files.keys().cloned().collect()).await.map(|()| files)
        };
        let files = delete
            .await
            .context(|| "the snapshots are expired, but their files are not all deleted")?;
        numbers(COUNTS.map(|(name, kind)| {
            (name, Some(files.values().filter(|&&k| k == kind).count() as i64))
        }))
    }

    /// The specification's retention policy: a branch's own limits win over the arguments.
    fn updates(&self, base: &TableState) -> Result<Vec<TableUpdate>> {
        reachable::check_owns_files(base)?;
        let now = now_ms();
        let max_age: i64 =
            base.property("history.expire.max-snapshot-age-ms")?.unwrap_or(DEFAULT_MAX_AGE_MS);
        let older_than = self.older_than.unwrap_or(now.saturating_sub(max_age));
        let min_count = self
            .retain_last
            .or(base.property("history.expire.min-snapshots-to-keep")?)
            .unwrap_or(1);
        let max_ref_age = base.property("history.expire.max-ref-age-ms")?.unwrap_or(i64::MAX);

        let (mut updates, mut kept, mut in_a_ref) = (Vec::new(), HashSet::new(), HashSet::new());
        for (name, reference) in base.refs.iter() {
            let (count, age, own_age) = match reference.retention {
                SnapshotRetention::Tag { max_ref_age_ms } => (None, None, max_ref_age_ms),
                SnapshotRetention::Branch {
                    min_snapshots_to_keep,
                    max_snapshot_age_ms,
                    max_ref_age_ms,
                } => (min_snapshots_to_keep, max_snapshot_age_ms, max_ref_age_ms),
            };
            let head = base.head(name);
            if name != MAIN_BRANCH
                && head
                    .is_none_or(|head| now - head.timestamp_ms() > own_age.unwrap_or(max_ref_age))
            {
                updates.push(TableUpdate::RemoveSnapshotRef { ref_name: name.clone() });
                continue;
            } else if self.snapshot_ids.contains(&reference.snapshot_id) {
                return Err(Error::invalid(format!(
                    "snapshot {} is still named by `{name}`",
                    reference.snapshot_id
                )));
            }
            let line: Vec<_> = base
                .ancestors(head)
                .take(if reference.is_branch() { usize::MAX } else { 1 })
                .collect();
            let (count, cutoff) = (
                count.unwrap_or(min_count).max(1) as usize,
                age.map_or(older_than, |age| now.saturating_sub(age)),
            );
            let recent = line
                .iter()
                .enumerate()
                .take_while(|(at, s)| *at < count || s.timestamp_ms() >= cutoff);
            kept.extend(recent.map(|(_, snapshot)| snapshot.snapshot_id()));
            in_a_ref.extend(line.iter().map(|snapshot| snapshot.snapshot_id()));
        }

        let mut snapshot_ids = Vec::new();
        for snapshot in base.metadata.snapshots() {
            let id = snapshot.snapshot_id();
            let stays = kept.contains(&id)
                || (!in_a_ref.contains(&id) && snapshot.timestamp_ms() >= older_than);
            if !stays || self.snapshot_ids.contains(&id) {
                snapshot_ids.push(id);
                if base.metadata.statistics_for_snapshot(id).is_some() {
                    updates.push(TableUpdate::RemoveStatistics { snapshot_id: id });
                }
                if base.metadata.partition_statistics_for_snapshot(id).is_some() {
                    updates.push(TableUpdate::RemovePartitionStatistics { snapshot_id: id });
                }
            }
        }
        if !snapshot_ids.is_empty() {
            updates.push(TableUpdate::RemoveSnapshots { snapshot_ids });
        }
        Ok(updates)
    }
}
