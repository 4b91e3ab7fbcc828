//! Manifest lists and manifests: read into columns and cached, seen file by file, and written.

mod avro;
mod columns;
mod encode;
mod entry;
mod open;

use std::sync::{Arc, LazyLock};

use iceberg::spec::{ManifestFile, ManifestList, Snapshot};
use lakeway_core::{Error, Result, ResultExt, io};
use lakeway_formats::FileCache;
use lakeway_storage::Location;

pub(crate) use self::columns::{Detail, Manifest};
pub(crate) use self::encode::ManifestWriter;
pub(crate) use self::entry::{ContentFile, Entry, Metrics, Partition};
pub(crate) use self::open::{LiveFile, OpenManifest, all_files, partition_types};
use crate::error::corrupt;
use crate::state::{TableState, immutable};

const LIST_CACHE_BYTES: u64 = 64 << 20;

/// About what one entry of a manifest list takes in memory.
const LIST_ENTRY_BYTES: usize = 512;

/// How many files are fetched at once.
pub(crate) const CONCURRENT_READS: usize = 32;

static LISTS: LazyLock<FileCache<Vec<ManifestFile>>> =
    LazyLock::new(|| FileCache::new(LIST_CACHE_BYTES, |list| (list.len() + 1) * LIST_ENTRY_BYTES));

/// The manifests of `snapshot`; none for a table that has no snapshot.
pub(crate) async fn manifest_list(
    state: &TableState,
    snapshot: Option<&Snapshot>,
) -> Result<Arc<Vec<ManifestFile>>> {
    let Some(snapshot) = snapshot else { return Ok(Arc::default()) };
    if snapshot.encryption_key_id().is_some() {
        return Err(encrypted());
    }
    let file = immutable(Location::parse(snapshot.manifest_list())?, 0);
    let version = state.metadata.format_version();
    let load = async {
        let bytes = state.storage.read(&file.location).await?;
        let parse = move || ManifestList::parse_with_version(&bytes, version).map_err(corrupt);
        let list = io::run_blocking(parse).await.context(|| &file.location)?;
        Ok(list.consume_entries().into_iter().collect())
    };
    LISTS.get(&state.storage, &file, load).await
}

/// Whether a manifest may list files that are still part of the table.
pub(crate) fn has_live_files(manifest: &ManifestFile) -> bool {
    manifest.has_added_files() || manifest.has_existing_files()
}

/// Awaits `work` a few at a time, and gives the results in order.
pub(crate) async fn concurrently<T>(work: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    use futures::{StreamExt, TryStreamExt, stream};
    stream::iter(work).buffered(CONCURRENT_READS).try_collect().await
}

fn encrypted() -> Error {
    Error::unsupported("encrypted tables are not supported")
}
