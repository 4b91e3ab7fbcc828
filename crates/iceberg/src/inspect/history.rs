//! The metadata tables that the metadata file alone answers.

use std::collections::{BTreeMap, HashSet};

use iceberg::spec::{MAIN_BRANCH, Snapshot, SnapshotReference, SnapshotRetention};
use itertools::Itertools;
use serde_json::{Value, json};

use super::instant;
use crate::state::TableState;

pub(super) const SNAPSHOTS: &str = "committed_at:timestamp,snapshot_id:bigint,parent_id:bigint,\
    operation:string,manifest_list:string,summary:map<string,string>";

pub(super) fn snapshots(state: &TableState) -> Vec<Value> {
    let row = |s: &Snapshot| {
        let summary: BTreeMap<_, _> = s.summary().additional_properties.iter().collect();
        let operation = s.summary().operation.as_str();
        json!([
            instant(s.timestamp_ms()),
            s.snapshot_id(),
            s.parent_snapshot_id(),
            operation,
            s.manifest_list(),
            summary
        ])
    };
    state
        .metadata
        .snapshots()
        .sorted_by_key(|s| (s.sequence_number(), s.timestamp_ms()))
        .map(|s| row(s))
        .collect()
}

pub(super) const HISTORY: &str =
    "made_current_at:timestamp,snapshot_id:bigint,parent_id:bigint,is_current_ancestor:boolean";

pub(super) fn history(state: &TableState) -> Vec<Value> {
    let ancestors: HashSet<_> =
        state.ancestors(state.head(MAIN_BRANCH)).map(Snapshot::snapshot_id).collect();
    let rows = state.metadata.history().iter().map(|entry| {
        let id = entry.snapshot_id;
        let parent = state.snapshot(id).and_then(Snapshot::parent_snapshot_id);
        json!([instant(entry.timestamp_ms), id, parent, ancestors.contains(&id)])
    });
    rows.collect()
}

pub(super) const REFS: &str = "name:string,type:string,snapshot_id:bigint,\
    max_reference_age_in_ms:bigint,min_snapshots_to_keep:int,max_snapshot_age_in_ms:bigint";

pub(super) fn refs(state: &TableState) -> Vec<Value> {
    let row = |(name, reference): (&String, &SnapshotReference)| match reference.retention {
        SnapshotRetention::Tag { max_ref_age_ms } => {
            json!([name, "TAG", reference.snapshot_id, max_ref_age_ms, null, null])
        }
        SnapshotRetention::Branch {
            min_snapshots_to_keep,
            max_snapshot_age_ms,
            max_ref_age_ms,
        } => {
            json!([
                name,
                "BRANCH",
                reference.snapshot_id,
                max_ref_age_ms,
                min_snapshots_to_keep,
                max_snapshot_age_ms
            ])
        }
    };
    state.refs.iter().map(row).collect()
}

pub(super) const METADATA_LOG: &str = "timestamp:timestamp,file:string,latest_snapshot_id:bigint,\
    latest_schema_id:int,latest_sequence_number:bigint";

pub(super) fn metadata_log(state: &TableState) -> Vec<Value> {
    let metadata = &state.metadata;
    let earlier = metadata.metadata_log().iter().map(|log| (log.timestamp_ms, &log.metadata_file));
    let current = state.metadata_file.iter().map(|file| (metadata.last_updated_ms(), file));
    let rows = earlier.chain(current).map(|(time, file)| {
        let entry = metadata.history().iter().rfind(|entry| entry.timestamp_ms <= time);
        let latest = entry.and_then(|entry| state.snapshot(entry.snapshot_id));
        json!([
            instant(time),
            file,
            latest.map(Snapshot::snapshot_id),
            latest.and_then(Snapshot::schema_id),
            latest.map(Snapshot::sequence_number)
        ])
    });
    rows.collect()
}
