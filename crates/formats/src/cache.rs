//! Caches of what was decoded from files.

use std::sync::Arc;

use lakeway_core::{Error, Result};
use lakeway_storage::{FileInfo, Storage};
use moka::future::Cache;

type Key = (u64, FileInfo);

/// Values decoded from files, bounded in bytes. A value is found again only through the same
/// credentials, and for the same location, size and version.
pub struct FileCache<T>(Cache<Key, Arc<T>>);

impl<T: Send + Sync + 'static> FileCache<T> {
    /// A cache that holds up to `capacity` bytes, as measured by `size`.
    pub fn new(capacity: u64, size: fn(&T) -> usize) -> Self {
        let weigh = move |_: &Key, value: &Arc<T>| size(value).try_into().unwrap_or(u32::MAX);
        Self(Cache::builder().max_capacity(capacity).weigher(weigh).build())
    }

    /// The value for `file`. Callers that miss together share one `load`.
    pub async fn get(
        &self,
        storage: &Storage,
        file: &FileInfo,
        load: impl Future<Output = Result<T>>,
    ) -> Result<Arc<T>> {
        metrics::counter!("lakeway_cache_lookups").increment(1);
        let load = Box::pin(async {
            metrics::counter!("lakeway_cache_misses").increment(1);
            load.await.map(Arc::new)
        });
        let found = self.0.try_get_with((storage.identity(), file.clone()), load).await;
        found.map_err(|error| Error::new(error.kind(), error))
    }
}
