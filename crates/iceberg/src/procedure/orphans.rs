//! `remove_orphan_files`.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use lakeway_core::{Error, Result};
use lakeway_storage::Location;

use crate::commit::{Committer, now_ms};
use crate::manifest::concurrently;
use crate::reachable;
use crate::state::TableState;

const DAY_MS: i64 = 24 * 3600 * 1000;

pub(super) async fn remove(
    committer: &Committer,
    older_than: Option<i64>,
    location: Option<String>,
    dry_run: bool,
) -> Result<RecordBatch> {
    let older_than = older_than.unwrap_or(now_ms() - 3 * DAY_MS);
    if older_than > now_ms() - DAY_MS {
        return Err(Error::invalid(
            "`older_than` must be at least 24 hours ago: a newer file may be one of a write in progress",
        ));
    }
    let state = committer.backend.load(&committer.name).await?;
    reachable::check_owns_files(&state)?;
    let folder = Location::parse(location.as_deref().unwrap_or(state.metadata.location()))?;
    let listed = state.storage.list_with_times(&folder).await?;

    // Loaded again after the listing, so that no file that was committed by then is missed.
    let current = committer.backend.load(&committer.name).await?;
    let used = reachable::of_table(&current).await?;
    // Two spellings of a host may name one file.
    let used: HashSet<_> = used.keys().map(Location::path).collect();
    let unused: Vec<_> =
        listed.into_iter().filter(|(file, _)| !used.contains(file.location.path())).collect();
    let metadata_files =
        unused.iter().map(|(file, _)| &file.location).filter(|file| is_metadata(file));
    concurrently(metadata_files.map(|file| check_is_own(&state, file)).collect()).await?;

    let old = unused
        .into_iter()
        .filter(|(file, written)| *written < older_than && !is_kept(&file.location, &folder));
    let mut orphans: Vec<_> = old.map(|(file, _)| file.location).collect();
    orphans.sort_by(|a, b| a.path().cmp(b.path()));
    let names: ArrayRef =
        Arc::new(orphans.iter().map(|file| Some(file.to_string())).collect::<StringArray>());
    if !dry_run {
        state.storage.delete(orphans).await?;
    }
    Ok(RecordBatch::try_from_iter([("orphan_file_location", names)])?)
}

fn is_metadata(file: &Location) -> bool {
    file.name().trim_end_matches(".gz").ends_with(".metadata.json") && !file.name().starts_with('.')
}

/// Hidden files belong to other programs. A partition's folder may start like one.
fn is_kept(file: &Location, folder: &Location) -> bool {
    let is_hidden = |name: &str| name.starts_with(['_', '.']) && !name.contains('=');
    file.name() == "version-hint.text"
        || file.relative_to(folder).is_none_or(|path| path.split('/').any(is_hidden))
}

/// A table that was renamed, and a new one under its old name, share a folder. Each would take the
/// other's files for orphans.
async fn check_is_own(state: &TableState, file: &Location) -> Result<()> {
    match TableState::read(&state.storage, &file.to_string()).await {
        Ok(other) if other.metadata.uuid() == state.metadata.uuid() => Ok(()),
        Ok(_) => Err(Error::invalid(format!(
            "{file} is another table's, so files here may be too, and none is deleted; if that table \
             was dropped, delete its metadata files first"
        ))),
        Err(error) => Err(error.context("cannot tell whose files are here, so none is deleted")),
    }
}
