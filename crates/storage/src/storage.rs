//! One catalog's way to its files.

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use lakeway_core::{Error, ErrorKind, Properties, Result, ResultExt, io};
use object_store::local::LocalFileSystem;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::Location;
use crate::s3::S3Settings;

const CONCURRENT_DELETES: usize = 32;

/// A file that exists.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileInfo {
    /// Where it is.
    pub location: Location,
    /// Its length in bytes.
    pub size: u64,
    /// Changes when the file is rewritten in place. `None` for a file that never is.
    pub version: Option<String>,
}

/// The object stores of one catalog, each opened on first use with that catalog's credentials.
pub struct Storage {
    s3: S3Settings,
    identity: u64,
    stores: Mutex<HashMap<String, Arc<dyn ObjectStore>>>,
}

impl Storage {
    /// Checks the [`PROPERTY_KEYS`](crate::PROPERTY_KEYS) among `properties`; touches no store.
    pub fn new(properties: &Properties) -> Result<Arc<Self>> {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let s3 = S3Settings::new(properties)?;
        let identity = HASHER.hash_one(s3.properties().iter().collect::<Vec<_>>());
        Ok(Arc::new(Self { s3, identity, stores: Mutex::default() }))
    }

    /// Equal only for equal endpoints and credentials. Part of every cache key, so that a catalog
    /// is never served what it could not have read.
    pub fn identity(&self) -> u64 {
        self.identity
    }

    /// The store that holds `location`, whose [`Location::path`] is the key in it.
    pub fn store(&self, location: &Location) -> Result<Arc<dyn ObjectStore>> {
        match location.store() {
            ("file", _) => Ok(Arc::new(LocalFileSystem::new())),
            ("s3", bucket) => {
                let mut stores = self.stores.lock();
                if let Some(store) = stores.get(bucket) {
                    return Ok(Arc::clone(store));
                }
                let store: Arc<dyn ObjectStore> =
                    Arc::new(self.s3.client(bucket).context(|| location)?);
                stores.insert(bucket.to_owned(), Arc::clone(&store));
                Ok(store)
            }
            (scheme, _) => Err(Error::unsupported(format!(
                "{location}: `{scheme}` storage is not supported; local files and S3 are"
            ))),
        }
    }

    /// Reads a whole file.
    pub async fn read(&self, file: &Location) -> Result<Bytes> {
        let store = self.store(file)?;
        let read = async { store.get(file.path()).await?.bytes().await };
        read.await.map_err(|error| storage_error(file, error))
    }

    /// Writes a whole file, which appears at once or not at all.
    pub async fn write(&self, file: &Location, content: impl Into<Bytes>) -> Result<()> {
        let written = self.store(file)?.put(file.path(), content.into().into()).await;
        written.map(drop).map_err(|error| storage_error(file, error))
    }

    /// Moves a file within its store, replacing `to`. On S3 this copies, then deletes.
    pub async fn rename(&self, from: &Location, to: &Location) -> Result<()> {
        if from.store() != to.store() {
            return Err(Error::unsupported(format!("cannot move {from} to another store, {to}")));
        }
        let moved = self.store(from)?.rename(from.path(), to.path()).await;
        moved.map_err(|error| storage_error(from, error))
    }

    /// Every file under `folder`, at any depth, in no order. A missing folder has none.
    pub async fn list(&self, folder: &Location) -> Result<Vec<FileInfo>> {
        let info = |meta: ObjectMeta| FileInfo {
            size: meta.size,
            version: Some(meta.e_tag.unwrap_or_else(|| meta.last_modified.to_rfc3339())),
            location: folder.with_path(meta.location),
        };
        let files = self.store(folder)?.list(Some(folder.path())).map_ok(info);
        files.try_collect().await.map_err(|error| storage_error(folder, error))
    }

    /// Deletes files; one that is already gone is no failure. Tries them all before it reports one.
    pub async fn delete(&self, files: Vec<Location>) -> Result<()> {
        let delete = |file: Location| async move {
            match self.store(&file)?.delete(file.path()).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
                Err(error) => Err(storage_error(&file, error)),
            }
        };
        let outcomes = stream::iter(files).map(delete).buffer_unordered(CONCURRENT_DELETES);
        outcomes.fold(Ok(()), |first, next| async { first.and(next) }).await
    }

    /// Deletes `folder` and all that is in it.
    pub async fn delete_folder(&self, folder: &Location) -> Result<()> {
        if folder.parent().is_none() {
            return Err(Error::invalid(format!("{folder} is a root, which is never deleted")));
        }
        let Some(path) = folder.local_path() else {
            let files = self.list(folder).await?;
            return self.delete(files.into_iter().map(|file| file.location).collect()).await;
        };
        // Unlike a listing, this does not follow links out of the folder.
        let remove = move || match std::fs::remove_dir_all(path) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(Error::wrap(ErrorKind::Failed, error))
            }
            _ => Ok(()),
        };
        io::run_blocking(remove).await.context(|| folder)
    }

    /// Closes idle connections.
    pub fn close(&self) {
        self.stores.lock().clear();
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}

/// A store's failure on `location`. A missing file is `Corrupt`, never `NotFound`: that kind would
/// be taken to mean that its table does not exist.
pub fn storage_error(location: &Location, error: object_store::Error) -> Error {
    use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
    use object_store::client::HttpError;
    let first: &dyn std::error::Error = &error;
    let unanswered =
        std::iter::successors(Some(first), |e| e.source()).any(|cause| cause.is::<HttpError>());
    match error {
        NotFound { .. } => Error::corrupt("no such file or bucket"),
        PermissionDenied { .. } | Unauthenticated { .. } => {
            // The server's reply repeats the key's id, and can hold a token.
            Error::denied("access was denied; check the catalog's storage credentials")
        }
        _ if unanswered => Error::wrap(ErrorKind::Unreachable, error),
        _ => Error::wrap(ErrorKind::Failed, error),
    }
    .context(location)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn local_paths_are_literal() {
        let dir = tempfile::tempdir().unwrap();
        let storage = Storage::new(&Properties::new()).unwrap();
        let root = Location::parse(dir.path().to_str().unwrap()).unwrap();
        let file = root.join("k=a%2Fb 北京?/f").unwrap();
        storage.write(&file, "x").await.unwrap();

        assert!(dir.path().join("k=a%2Fb 北京?/f").exists());
        assert_eq!(storage.list(&root).await.unwrap()[0].location, file);
        storage.delete_folder(&root).await.unwrap();
        assert_eq!(storage.list(&root).await.unwrap(), []);
        assert_eq!(storage.read(&file).await.unwrap_err().kind(), ErrorKind::Corrupt);
    }

    #[test]
    fn half_a_key_is_refused() {
        let error = Storage::new(&Properties::from([("s3-access-key-id", "a")])).unwrap_err();
        assert!(error.to_string().contains("s3-secret-access-key"));
    }
}
