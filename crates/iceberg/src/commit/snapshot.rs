//! A new snapshot: its manifests, manifest list and summary.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use iceberg::TableUpdate;
use iceberg::io::FileIO;
use iceberg::spec::{
    DataFile, FormatVersion, MAIN_BRANCH, ManifestFile, ManifestListWriter, ManifestWriterBuilder,
    Operation, Snapshot, SnapshotReference, SnapshotRetention, SnapshotSummaryCollector, Summary,
    UNASSIGNED_SEQUENCE_NUMBER,
};
use lakeway_core::Result;
use lakeway_storage::Uncommitted;
use uuid::Uuid;

use super::{Change, Committer};
use crate::error::invalid;
use crate::manifest::{has_live_files, manifest_list};
use crate::state::TableState;

/// Keeps a manifest near Iceberg's usual 8 MB, and lets a scan decode a large commit in parallel.
const MAX_FILES_PER_MANIFEST: usize = 8192;

/// Each total of a summary, and the count that adds to it.
const TOTALS: [(&str, &str); 6] = [
    ("total-records", "added-records"),
    ("total-files-size", "added-files-size"),
    ("total-data-files", "added-data-files"),
    ("total-delete-files", "added-delete-files"),
    ("total-position-deletes", "added-position-deletes"),
    ("total-equality-deletes", "added-equality-deletes"),
];

/// Adds `files`, which were written for `state`, to the table.
pub(crate) async fn append(
    committer: &Committer,
    state: &TableState,
    files: Vec<DataFile>,
) -> Result<()> {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    let snapshot_id = ((high ^ low) >> 1).cast_signed();
    let (schema, spec) = (state.metadata.current_schema(), state.metadata.default_partition_spec());
    let mut counts = SnapshotSummaryCollector::default();
    files.iter().for_each(|file| counts.add_file(file, Arc::clone(schema), Arc::clone(spec)));

    let written = Uncommitted::new(Arc::clone(&state.storage));
    let mut manifests = Vec::new();
    for files in files.chunks(MAX_FILES_PER_MANIFEST) {
        manifests.push(write_manifest(state, snapshot_id, files, &written).await?);
    }
    let change = Append { snapshot_id, manifests, counts: counts.build() };
    written.settle(committer.commit(state, &change)).await.map(drop)
}

/// `iceberg`'s writers want a file system of their own, so they write to one in memory.
async fn write_manifest(
    state: &TableState,
    snapshot_id: i64,
    files: &[DataFile],
    written: &Uncommitted,
) -> Result<ManifestFile> {
    let name = format!("{}-m0.avro", Uuid::new_v4());
    let memory = FileIO::new_with_memory();
    let encode = async {
        let schema = Arc::clone(state.metadata.current_schema());
        let spec = state.metadata.default_partition_spec().as_ref().clone();
        let builder =
            ManifestWriterBuilder::new(memory.new_output(&name)?, Some(snapshot_id), schema, spec);
        let mut writer = match state.metadata.format_version() {
            FormatVersion::V1 => builder.build_v1(),
            FormatVersion::V2 => builder.build_v2_data(),
            FormatVersion::V3 => builder.build_v3_data(),
        };
        for file in files {
            writer.add_file(file.clone(), UNASSIGNED_SEQUENCE_NUMBER)?;
        }
        Ok((writer.write_manifest_file().await?, memory.new_input(&name)?.read().await?))
    };
    let (mut manifest, content) = encode.await.map_err(invalid)?;
    manifest.manifest_path = state.write_metadata(&name, content, written).await?;
    Ok(manifest)
}

struct Append {
    snapshot_id: i64,
    manifests: Vec<ManifestFile>,
    counts: HashMap<String, String>,
}

#[async_trait]
impl Change for Append {
    async fn updates(&self, base: &TableState, attempt: &Uncommitted) -> Result<Vec<TableUpdate>> {
        if self.manifests.is_empty() {
            return Ok(Vec::new());
        }
        let metadata = &base.metadata;
        let parent = metadata.current_snapshot();
        let mut manifests = self.manifests.clone();
        if let Some(parent) = parent {
            let inherited = manifest_list(base, parent).await?;
            manifests.extend(inherited.iter().filter(|listed| has_live_files(listed)).cloned());
        }

        let (id, parent_id) = (self.snapshot_id, parent.map(|parent| parent.snapshot_id()));
        let (sequence_number, first_row_id) =
            (metadata.next_sequence_number(), metadata.next_row_id());
        let name = format!("snap-{id}-1-{}.avro", Uuid::new_v4());
        let memory = FileIO::new_with_memory();
        let encode = async {
            let output = memory.new_output(&name)?.writer().await?;
            let mut writer = match metadata.format_version() {
                FormatVersion::V1 => ManifestListWriter::v1(output, id, parent_id),
                FormatVersion::V2 => ManifestListWriter::v2(output, id, parent_id, sequence_number),
                FormatVersion::V3 => ManifestListWriter::v3(
                    output,
                    id,
                    parent_id,
                    sequence_number,
                    Some(first_row_id),
                ),
            };
            writer.add_manifests(manifests.into_iter())?;
            let next_row_id = writer.next_row_id();
            writer.close().await?;
            Ok((next_row_id, memory.new_input(&name)?.read().await?))
        };
        let (next_row_id, content) = encode.await.map_err(invalid)?;

        let builder = Snapshot::builder()
            .with_snapshot_id(id)
            .with_parent_snapshot_id(parent_id)
            .with_sequence_number(sequence_number)
            .with_timestamp_ms(
                chrono::Utc::now().timestamp_millis().max(metadata.last_updated_ms()),
            )
            .with_manifest_list(base.write_metadata(&name, content, attempt).await?)
            .with_summary(self.summary(parent.map(|parent| parent.summary())))
            .with_schema_id(metadata.current_schema_id());
        let snapshot = match next_row_id {
            Some(next) => builder.with_row_range(first_row_id, next - first_row_id).build(),
            None => builder.build(),
        };
        let retention = base.refs.get(MAIN_BRANCH).map(|main| main.retention.clone());
        let retention = retention.unwrap_or(SnapshotRetention::branch(None, None, None));
        Ok(vec![
            TableUpdate::AddSnapshot { snapshot },
            TableUpdate::SetSnapshotRef {
                ref_name: MAIN_BRANCH.to_owned(),
                reference: SnapshotReference::new(id, retention),
            },
        ])
    }
}

impl Append {
    /// A total that the parent lacks stays unknown.
    fn summary(&self, parent: Option<&Summary>) -> Summary {
        let number = |of: &HashMap<String, String>, key| of.get(key)?.parse::<u64>().ok();
        let mut properties = self.counts.clone();
        for (total, added) in TOTALS {
            let before =
                parent.map_or(Some(0), |parent| number(&parent.additional_properties, total));
            let after = before.map(|before| before + number(&self.counts, added).unwrap_or(0));
            properties.extend(after.map(|after| (total.to_owned(), after.to_string())));
        }
        properties.insert("engine-name".into(), "lakeway".into());
        properties.insert("engine-version".into(), env!("CARGO_PKG_VERSION").into());
        Summary { operation: Operation::Append, additional_properties: properties }
    }
}
