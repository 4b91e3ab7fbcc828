//! Every file that a table's snapshots and metadata point to.

use std::collections::{HashMap, HashSet};

use iceberg::spec::{DataContentType, ManifestFile, Snapshot};
use lakeway_core::{Error, Result};
use lakeway_storage::Location;

use crate::manifest::{CONCURRENT_READS, Detail, all_files, concurrently, manifest_list};
use crate::state::TableState;

/// In the order of the counts that `expire_snapshots` returns.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum FileKind {
    Data,
    PositionDeletes,
    EqualityDeletes,
    Manifest,
    ManifestList,
    Statistics,
    Metadata,
}

pub(crate) type Files = HashMap<Location, FileKind>;

/// Refuses to delete the files of a table that shares them, as one made by `snapshot` does.
pub(crate) fn check_owns_files(state: &TableState) -> Result<()> {
    if state.property("gc.enabled")? == Some(false) {
        return Err(Error::invalid(
            "`gc.enabled` is false, so other tables may use its files, and none is deleted",
        ));
    }
    Ok(())
}

/// All files of the table. Others in its folder may be another table's.
pub(crate) async fn of_table(state: &TableState) -> Result<Files> {
    let mut files =
        of_snapshots(state, state.metadata.snapshots().map(AsRef::as_ref).collect()).await?;
    let log = state.metadata.metadata_log().iter().map(|log| &log.metadata_file);
    for file in log.chain(&state.metadata_file) {
        files.insert(Location::parse(file)?, FileKind::Metadata);
    }
    Ok(files)
}

pub(crate) async fn of_snapshots(state: &TableState, snapshots: Vec<&Snapshot>) -> Result<Files> {
    let mut files = Files::new();
    let mut add = |path: &str, kind| Location::parse(path).map(|file| files.insert(file, kind));
    let (mut manifests, mut seen) = (Vec::<ManifestFile>::new(), HashSet::new());
    for snapshots in snapshots.chunks(CONCURRENT_READS) {
        let lists = snapshots.iter().map(|snapshot| manifest_list(state, Some(snapshot))).collect();
        for list in concurrently(lists).await? {
            manifests.extend(
                list.iter().filter(|listed| seen.insert(listed.manifest_path.clone())).cloned(),
            );
        }
    }
    for snapshot in snapshots {
        add(snapshot.manifest_list(), FileKind::ManifestList)?;
        let (metadata, id) = (&state.metadata, snapshot.snapshot_id());
        let own = metadata.statistics_for_snapshot(id).map(|file| &file.statistics_path);
        let partitions =
            metadata.partition_statistics_for_snapshot(id).map(|file| &file.statistics_path);
        for path in own.into_iter().chain(partitions) {
            add(path, FileKind::Statistics)?;
        }
    }
    for manifests in manifests.chunks(CONCURRENT_READS) {
        for file in all_files(state, manifests.iter().collect(), Detail::Scan).await? {
            let kind = match file.content() {
                DataContentType::Data => FileKind::Data,
                DataContentType::PositionDeletes => FileKind::PositionDeletes,
                DataContentType::EqualityDeletes => FileKind::EqualityDeletes,
            };
            add(file.path(), kind)?;
        }
    }
    for listed in &manifests {
        add(&listed.manifest_path, FileKind::Manifest)?;
    }
    Ok(files)
}
