//! Caches of what was decoded from files.

use std::sync::Arc;

use lakeway_core::{Error, Result};
use lakeway_storage::{FileInfo, Storage};
use moka::future::Cache;
use moka::policy::EvictionPolicy;

/// The storage's identity, the file, and which part of it.
type Key = (u64, FileInfo, u64);

/// About what the cache spends on an entry, besides the file's path. For small files that is most of it.
const ENTRY_BYTES: usize = 512;

/// Values decoded from files, bounded in bytes. A value is found again only through the same
/// credentials, and for the same location, size and version.
pub struct FileCache<T>(Cache<Key, Arc<T>>);

impl<T: Send + Sync + 'static> FileCache<T> {
    /// A cache that holds up to `capacity` bytes, as measured by `size`.
    pub fn new(capacity: u64, size: fn(&T) -> usize) -> Self {
        let weigh = move |(_, file, _): &Key, value: &Arc<T>| {
            let bytes = ENTRY_BYTES + file.location.path().as_ref().len() + size(value);
            bytes.try_into().unwrap_or(u32::MAX)
        };
        // The default policy would turn away what was fetched ahead, as never used before.
        Self(
            Cache::builder()
                .eviction_policy(EvictionPolicy::lru())
                .max_capacity(capacity)
                .weigher(weigh)
                .build(),
        )
    }

    /// The value for `file`. Callers that miss together share one `load`.
    pub async fn get(
        &self,
        storage: &Storage,
        file: &FileInfo,
        load: impl Future<Output = Result<T>>,
    ) -> Result<Arc<T>> {
        self.get_part(storage, file, 0, load).await
    }

    /// Frees the value for a `file` that is unlikely to be read again.
    pub async fn forget(&self, storage: &Storage, file: FileInfo) {
        self.0.invalidate(&(storage.identity(), file, 0)).await;
    }

    /// Like [`get`](Self::get), for one of several values of `file`.
    pub async fn get_part(
        &self,
        storage: &Storage,
        file: &FileInfo,
        part: u64,
        load: impl Future<Output = Result<T>>,
    ) -> Result<Arc<T>> {
        metrics::counter!("lakeway_cache_lookups").increment(1);
        let load = Box::pin(async {
            metrics::counter!("lakeway_cache_misses").increment(1);
            load.await.map(Arc::new)
        });
        let found = self.0.try_get_with((storage.identity(), file.clone(), part), load).await;
        found.map_err(|error| Error::new(error.kind(), error))
    }
}
