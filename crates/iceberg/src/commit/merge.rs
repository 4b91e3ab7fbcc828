//! Merging small manifests, so that a table with many commits stays quick to plan and to commit to.

use iceberg::spec::ManifestFile;
use itertools::Itertools;
use lakeway_core::Result;

use crate::manifest::{Detail, LiveFile, ManifestWriter, all_files};

const DEFAULT_TARGET_BYTES: i64 = 8 << 20;
const DEFAULT_MIN_COUNT: usize = 100;

/// `manifests`, with the small ones of each kind merged once there are enough of them.
pub(super) async fn small_manifests(
    writer: ManifestWriter<'_>,
    manifests: Vec<ManifestFile>,
) -> Result<Vec<ManifestFile>> {
    let state = writer.state;
    let target =
        state.property("commit.manifest.target-size-bytes")?.unwrap_or(DEFAULT_TARGET_BYTES);
    let min_count =
        state.property("commit.manifest.min-count-to-merge")?.unwrap_or(DEFAULT_MIN_COUNT);
    if manifests.len() < min_count
        || state.property("commit.manifest-merge.enabled")? == Some(false)
    {
        return Ok(manifests);
    }
    // One that this snapshot wrote records what it removed, which merging would drop.
    let (small, mut kept): (Vec<_>, Vec<_>) = (manifests.into_iter())
        .partition(|m| m.manifest_length < target / 2 && m.added_snapshot_id != writer.snapshot_id);
    let kinds = small.into_iter().into_group_map_by(|m| (m.content as u8, m.partition_spec_id));
    for small in kinds.into_values() {
        if small.len() < min_count.max(2) {
            kept.extend(small);
            continue;
        }
        for bin in pack(small, target.unsigned_abs(), |m| m.manifest_length.unsigned_abs()) {
            let files = all_files(state, bin.iter().collect(), Detail::Full).await?;
            let entries = files.iter().map(LiveFile::entry).collect::<Result<Vec<_>>>()?;
            if !entries.is_empty() {
                kept.push(writer.write(entries).await?);
            }
        }
    }
    Ok(kept)
}

/// Cuts `items` into runs that weigh at most `limit`, or hold one item.
pub(crate) fn pack<T>(items: Vec<T>, limit: u64, weigh: impl Fn(&T) -> u64) -> Vec<Vec<T>> {
    let (mut bins, mut weight) = (Vec::<Vec<T>>::new(), 0);
    for item in items {
        let own = weigh(&item);
        weight += own;
        match bins.last_mut() {
            Some(bin) if weight <= limit => bin.push(item),
            _ => {
                weight = own;
                bins.push(vec![item]);
            }
        }
    }
    bins
}
