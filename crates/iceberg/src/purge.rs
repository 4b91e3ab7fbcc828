//! Finding every file of a table, for `DROP TABLE ... PURGE`.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use lakeway_core::{Error, Result};
use lakeway_storage::Location;

use crate::manifest::{CONCURRENT_READS, Manifest, manifest_list};
use crate::state::TableState;

/// The files that the table's metadata points to. Others in its folder may be another table's.
pub(crate) async fn owned_files(state: &TableState) -> Result<Vec<Location>> {
    if state.property("gc.enabled")? == Some(false) {
        return Err(Error::invalid(
            "`gc.enabled` is false, so other tables may use its files; drop it without PURGE",
        ));
    }
    let metadata = &state.metadata;
    let mut files: HashSet<String> = state.metadata_file.iter().cloned().collect();
    files.extend(metadata.metadata_log().iter().map(|log| log.metadata_file.clone()));
    files.extend(metadata.statistics_iter().map(|file| file.statistics_path.clone()));
    files.extend(metadata.partition_statistics_iter().map(|file| file.statistics_path.clone()));

    let lists: Vec<_> = metadata.snapshots().map(|s| manifest_list(state, s)).collect();
    let mut lists = stream::iter(lists).buffer_unordered(CONCURRENT_READS);
    let mut manifests = HashMap::new();
    while let Some(list) = lists.try_next().await? {
        for listed in list.iter() {
            manifests.entry(listed.manifest_path.clone()).or_insert_with(|| listed.clone());
        }
    }
    files.extend(metadata.snapshots().map(|snapshot| snapshot.manifest_list().to_owned()));
    files.extend(manifests.keys().cloned());

    let reads: Vec<_> = manifests.values().map(|m| Manifest::read(&state.storage, m)).collect();
    let mut reads = stream::iter(reads).buffer_unordered(CONCURRENT_READS);
    while let Some(manifest) = reads.try_next().await? {
        files.extend(manifest.paths.iter().flatten().map(str::to_owned));
    }
    files.iter().map(|file| Location::parse(file)).collect()
}
