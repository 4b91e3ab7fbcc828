//! Which blocks stay in memory: a few of the latest, and many of those that had to be fetched twice.
//!
//! So a table that is read once, as by a copy, takes little memory, however large it is.

use std::hash::{BuildHasher, RandomState};

use bytes::Bytes;
use lakeway_core::Result;
use lakeway_storage::{FileInfo, Storage};
use moka::future::Cache;
use moka::policy::EvictionPolicy;

use super::BLOCK_BYTES;
use crate::FileCache;

const LATEST_BYTES: u64 = 256 << 20;
/// Repeated blocks get one part in this many of the machine's memory.
const MEMORY_PARTS: u64 = 16;

pub(super) struct Kept {
    latest: FileCache<Bytes>,
    repeated: FileCache<Bytes>,
    /// Hashes of the last blocks fetched, as many as would fit: an older one would be lost again.
    fetched: Cache<u64, ()>,
    hasher: RandomState,
}

impl Kept {
    pub(super) fn for_this_machine() -> Self {
        Self::new(LATEST_BYTES, machine_memory().unwrap_or(0) / MEMORY_PARTS)
    }

    fn new(latest: u64, repeated: u64) -> Self {
        let fetched = Cache::builder().eviction_policy(EvictionPolicy::lru());
        Self {
            latest: FileCache::new(latest, Bytes::len),
            repeated: FileCache::new(repeated, Bytes::len),
            fetched: fetched.max_capacity((latest + repeated) / BLOCK_BYTES).build(),
            hasher: RandomState::new(),
        }
    }

    pub(super) async fn get(
        &self,
        storage: &Storage,
        file: &FileInfo,
        number: u64,
        load: impl Future<Output = Result<Bytes>>,
    ) -> Result<Bytes> {
        let load = async {
            let hash = self.hasher.hash_one((storage.identity(), file, number));
            if self.fetched.entry(hash).or_insert(()).await.is_fresh() {
                return load.await;
            }
            Ok(Bytes::clone(&*self.repeated.get_part(storage, file, number, load).await?))
        };
        Ok(Bytes::clone(&*self.latest.get_part(storage, file, number, load).await?))
    }
}

/// In a container, its limit.
fn machine_memory() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    Some(system.total_memory().min(limit))
}

#[cfg(test)]
mod tests {
    use lakeway_core::Properties;
    use lakeway_storage::Location;

    use super::*;

    #[tokio::test]
    async fn a_block_stays_once_it_was_fetched_twice() {
        let (kept, storage) = (Kept::new(0, 64 << 20), Storage::new(&Properties::new()).unwrap());
        let mut answers = Vec::new();
        for (fetch, version) in ["a", "a", "a", "b", "a"].into_iter().enumerate() {
            let location = Location::parse("s3://lake/file").unwrap();
            let file = FileInfo { location, size: 1, version: Some(version.into()) };
            let load = async { Ok(Bytes::from(fetch.to_string())) };
            answers.push(kept.get(&storage, &file, 0, load).await.unwrap());
        }
        assert_eq!(answers, ["0", "1", "1", "3", "1"]);
    }
}
