//! A new snapshot: files to add and to remove, on top of whatever the branch has by then.

use std::sync::Arc;

use async_trait::async_trait;
use iceberg::TableUpdate;
use iceberg::io::FileIO;
use iceberg::spec::{
    FormatVersion, ManifestFile, ManifestListWriter, ManifestStatus, Snapshot, SnapshotReference,
    SnapshotRetention, Summary,
};
use itertools::Itertools;
use lakeway_core::{Error, Result};
use lakeway_storage::Uncommitted;
use uuid::Uuid;

use super::summary::Tally;
use super::{Change, Checks, Committer, Removal, merge};
use crate::error::invalid;
use crate::manifest::{ContentFile, Entry, ManifestWriter, concurrently, manifest_list};
use crate::state::TableState;

/// Keeps a manifest under Iceberg's usual 8 MB, and lets a scan decode a large commit in parallel.
const MAX_FILES_PER_MANIFEST: usize = 8192;

/// A branch of a table, as a statement saw it.
#[derive(Debug, Clone)]
pub(crate) struct Target {
    pub(crate) committer: Committer,
    pub(crate) state: TableState,
    pub(crate) branch: String,
}

#[derive(Debug, Default)]
pub(crate) struct NewSnapshot {
    /// Data and delete files.
    pub(crate) added: Vec<ContentFile>,
    pub(crate) removal: Removal,
    pub(crate) checks: Checks,
    /// For a compaction, the sequence number of the snapshot that it read. Its files get that
    /// number, so that later equality deletes still apply to them.
    pub(crate) compacts: Option<i64>,
    /// Changes to the table's definition that come first, and that the files were written for.
    pub(crate) prelude: Vec<TableUpdate>,
}

impl Target {
    /// Commits `snapshot`, unless it turns out to change nothing.
    pub(crate) async fn commit(&self, mut snapshot: NewSnapshot) -> Result<()> {
        let (high, low) = Uuid::new_v4().as_u64_pair();
        let snapshot_id = ((high ^ low) >> 1).cast_signed();
        let mut added = Tally::default();
        snapshot.added.iter().for_each(|file| added.count(file));

        let written = Uncommitted::new(Arc::clone(&self.state.storage));
        let state = after(&self.state, &snapshot.prelude)?;
        let writer = ManifestWriter { state: &state, snapshot_id, written: &written };
        let (status, sequence) = (ManifestStatus::Added, snapshot.compacts);
        let entry = |file| Entry { status, snapshot_id, sequence, file_sequence: None, file };
        let kinds = std::mem::take(&mut snapshot.added)
            .into_iter()
            .into_group_map_by(|file| (file.is_data(), file.partition.spec_id));
        let mut writes = Vec::new();
        for mut files in kinds.into_values() {
            // Manifests whose partitions do not overlap can be skipped whole.
            files.sort_by(|a, b| a.path.cmp(&b.path));
            for files in &files.into_iter().chunks(MAX_FILES_PER_MANIFEST) {
                writes.push(writer.write(files.map(entry).collect()));
            }
        }
        let manifests = concurrently(writes).await?;
        let change = Pending { target: self, snapshot, snapshot_id, manifests, added };
        written.settle(self.committer.commit(&self.state, &change)).await.map(drop)
    }
}

fn after(state: &TableState, updates: &[TableUpdate]) -> Result<TableState> {
    if updates.is_empty() { Ok(state.clone()) } else { state.updated(updates.to_vec()) }
}

struct Pending<'a> {
    target: &'a Target,
    snapshot: NewSnapshot,
    snapshot_id: i64,
    manifests: Vec<ManifestFile>,
    added: Tally,
}

#[async_trait]
impl Change for Pending<'_> {
    async fn updates(&self, base: &TableState, attempt: &Uncommitted) -> Result<Vec<TableUpdate>> {
        let (Target { state: seen, branch, .. }, snapshot) = (self.target, &self.snapshot);
        self.check_definition(base)?;
        snapshot.checks.run(seen, base, branch).await?;
        let base = &after(base, &snapshot.prelude)?;
        let parent = base.head(branch);
        let writer =
            ManifestWriter { state: base, snapshot_id: self.snapshot_id, written: attempt };

        let inherited = manifest_list(base, parent).await?;
        let (kept, removed) = snapshot.removal.apply(writer, &inherited, &self.manifests).await?;
        let mut updates = snapshot.prelude.clone();
        if self.manifests.is_empty() && removed.is_empty() {
            return Ok(updates);
        }
        let manifests =
            [self.manifests.clone(), merge::small_manifests(writer, kept).await?].concat();
        let summary = self.added.summary(&removed, parent, snapshot.compacts.is_some());
        let snapshot = write_snapshot(writer, parent, manifests, summary).await?;
        let retention = base.refs.get(branch).map(|reference| reference.retention.clone());
        let retention = retention.unwrap_or(SnapshotRetention::branch(None, None, None));
        let reference = SnapshotReference::new(self.snapshot_id, retention);
        updates.push(TableUpdate::AddSnapshot { snapshot });
        updates.push(TableUpdate::SetSnapshotRef { ref_name: branch.clone(), reference });
        Ok(updates)
    }
}

impl Pending<'_> {
    fn check_definition(&self, base: &TableState) -> Result<()> {
        let Target { state: seen, branch, .. } = self.target;
        let (before, now) = (&seen.metadata, &base.metadata);
        let ids = |of: &iceberg::spec::TableMetadata| {
            (of.last_column_id(), of.partition_specs_iter().len())
        };
        let is_lost =
            seen.refs.contains_key(branch) && !base.refs.get(branch).is_some_and(|r| r.is_branch());
        let what = if before.format_version() != now.format_version() {
            "its format version"
        } else if !self.snapshot.prelude.is_empty() && ids(before) != ids(now) {
            "its definition"
        } else if is_lost && branch != iceberg::spec::MAIN_BRANCH {
            "the branch"
        } else {
            return Ok(());
        };
        Err(Error::conflict(format!(
            "another writer changed {what} in the meantime; run the statement again"
        )))
    }
}

/// `iceberg`'s writer of manifest lists wants a file system of its own, so it gets one in memory.
async fn write_snapshot(
    writer: ManifestWriter<'_>,
    parent: Option<&Snapshot>,
    manifests: Vec<ManifestFile>,
    summary: Summary,
) -> Result<Snapshot> {
    let (metadata, id) = (&writer.state.metadata, writer.snapshot_id);
    let parent_id = parent.map(Snapshot::snapshot_id);
    let (sequence_number, first_row_id) = (metadata.next_sequence_number(), metadata.next_row_id());
    let name = format!("snap-{id}-1-{}.avro", Uuid::new_v4());
    let memory = FileIO::new_with_memory();
    let encode = async {
        let output = memory.new_output(&name)?.writer().await?;
        let mut list = match metadata.format_version() {
            FormatVersion::V1 => ManifestListWriter::v1(output, id, parent_id),
            FormatVersion::V2 => ManifestListWriter::v2(output, id, parent_id, sequence_number),
            FormatVersion::V3 => {
                ManifestListWriter::v3(output, id, parent_id, sequence_number, Some(first_row_id))
            }
        };
        list.add_manifests(manifests.into_iter())?;
        let next_row_id = list.next_row_id();
        list.close().await?;
        Ok((next_row_id, memory.new_input(&name)?.read().await?))
    };
    let (next_row_id, content) = encode.await.map_err(invalid)?;
    let builder = Snapshot::builder()
        .with_snapshot_id(id)
        .with_parent_snapshot_id(parent_id)
        .with_sequence_number(sequence_number)
        .with_timestamp_ms(now_ms().max(parent.map_or(0, |parent| parent.timestamp_ms() + 1)))
        .with_manifest_list(writer.state.write_metadata(&name, content, writer.written).await?)
        .with_summary(summary)
        .with_schema_id(metadata.current_schema_id());
    Ok(match next_row_id {
        Some(next) => builder.with_row_range(first_row_id, next - first_row_id).build(),
        None => builder.build(),
    })
}

pub(crate) fn now_ms() -> i64 {
    chrono::Utc::now().timestamp_millis()
}
