//! One catalog's way to its files.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lakeway_core::{Error, ErrorKind, Properties, Result, ResultExt, io};
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::local::{LocalStore, crosses_disks};
use crate::stores::{Store, Stores};
use crate::{Location, site, storage_error};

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

impl FileInfo {
    fn listed(folder: &Location, meta: ObjectMeta) -> Self {
        Self {
            size: meta.size,
            version: Some(meta.e_tag.unwrap_or_else(|| meta.last_modified.to_rfc3339())),
            location: folder.with_path(meta.location),
        }
    }
}

/// The object stores of one catalog, each opened on first use with that catalog's credentials.
pub struct Storage {
    stores: Stores,
    identity: u64,
}

impl Storage {
    /// Checks the [`PROPERTY_KEYS`](crate::PROPERTY_KEYS) among `properties`, and fills their gaps
    /// [from the site files](crate::with_site_files). Touches no store.
    pub fn new(properties: &Properties) -> Result<Arc<Self>> {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let stores = Stores::new(properties)?;
        Ok(Arc::new(Self { identity: HASHER.hash_one(&stores.properties), stores }))
    }

    /// Like [`Location::parse`], but as Hadoop reads it: `/path` and `hdfs:/path` are on the file
    /// system that `fs.defaultFS` names.
    pub fn locate(&self, text: &str) -> Result<Location> {
        let location = Location::parse(text)?;
        if text.starts_with('/')
            && let Some(root) = self.stores.default_root()?
        {
            return Ok(root.with_path(location.path().clone()));
        }
        self.stores.qualify(&location)
    }

    /// Like [`locate`](Self::locate), but a relative path starts at the current local folder.
    pub fn locate_or_relative(&self, text: &str) -> Result<Location> {
        match Location::parse(text) {
            Ok(_) => self.locate(text),
            Err(_) => Location::parse_or_relative(text),
        }
    }

    /// Equal only for equal endpoints and credentials. Part of every cache key, so that a catalog
    /// is never served what it could not have read.
    pub fn identity(&self) -> u64 {
        self.identity
    }

    /// Its settings and secrets, with what the site files add, for a process that lacks those files.
    pub fn properties(&self) -> Properties {
        let mut properties = self.stores.properties.clone();
        site::PROPERTY_KEYS.iter().for_each(|key| drop(properties.remove(key)));
        properties
    }

    /// The store that holds `location`, whose [`Location::path`] is the key in it.
    pub fn store(&self, location: &Location) -> Result<Arc<dyn ObjectStore>> {
        Ok(match self.stores.get(location)? {
            Store::Hdfs(store) => store,
            Store::Other(store) => store,
        })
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

    /// Writes a whole file only if there is none: of several writers, all but one get
    /// [`ErrorKind::AlreadyExists`]. A store that cannot promise that gives
    /// [`ErrorKind::Unsupported`].
    ///
    /// A request whose answer was lost is sent again and can then meet its own file, so a file of
    /// the very same content counts as written.
    pub async fn create_new(&self, file: &Location, content: impl Into<Bytes>) -> Result<()> {
        use object_store::Error::{AlreadyExists, NotImplemented, NotSupported};
        let (store, content) = (self.store(file)?, content.into());
        let unsupported =
            || Error::unsupported(format!("{file}: the store cannot create a file atomically"));
        match store.put_opts(file.path(), content.clone().into(), PutMode::Create.into()).await {
            Ok(_) => Ok(()),
            Err(AlreadyExists { .. }) => {
                if file.is_in_object_store() && self.read(file).await? == content {
                    return Ok(());
                }
                Err(Error::already_exists(format!("{file} already exists")))
            }
            Err(NotImplemented { .. } | NotSupported { .. }) => Err(unsupported()),
            Err(error) if error.to_string().contains("501 Not Implemented") => Err(unsupported()),
            Err(error) => Err(storage_error(file, error)),
        }
    }

    /// Moves a file, replacing `to`. On S3, and between stores or disks, this copies, then deletes.
    pub async fn rename(&self, from: &Location, to: &Location) -> Result<()> {
        let (from, to) = (&self.stores.qualify(from)?, &self.stores.qualify(to)?);
        if from == to {
            return Ok(());
        }
        if from.may_be(to) {
            return Err(Error::unsupported(format!("{from} and {to} may be the same file")));
        }
        if from.store() == to.store() {
            match self.store(from)?.rename(from.path(), to.path()).await {
                Err(error) if crosses_disks(&error) => {}
                outcome => return outcome.map_err(|error| storage_error(from, error)),
            }
        }
        self.copy_streamed(from, to).await?;
        self.delete(vec![from.clone()]).await
    }

    async fn copy_streamed(&self, from: &Location, to: &Location) -> Result<()> {
        let unread = |error| storage_error(from, error);
        let mut chunks = self.store(from)?.get(from.path()).await.map_err(unread)?.into_stream();
        let mut output = BufWriter::new(self.store(to)?, to.path().clone());
        let copy = async {
            while let Some(chunk) = chunks.try_next().await.map_err(unread)? {
                output.put(chunk).await.map_err(|error| storage_error(to, error))?;
            }
            Ok(())
        };
        if let Err(error) = copy.await {
            output.abort().await.ok();
            return Err(error);
        }
        output.shutdown().await.map_err(|error| match error.downcast() {
            Ok(error) => storage_error(to, error),
            Err(error) => Error::wrap(ErrorKind::Failed, error).context(to),
        })
    }

    /// Every file under `folder`, at any depth, in no order. A missing folder has none.
    pub async fn list(&self, folder: &Location) -> Result<Vec<FileInfo>> {
        let files = self.store(folder)?.list(Some(folder.path()));
        let files = files.map_ok(|meta| FileInfo::listed(folder, meta));
        files.try_collect().await.map_err(|error| storage_error(folder, error))
    }

    /// Like [`list`](Self::list), with when each file last changed, in milliseconds since 1970.
    /// It leaves out symbolic links and what they lead to, so all of it is truly in `folder`.
    pub async fn list_with_times(&self, folder: &Location) -> Result<Vec<(FileInfo, i64)>> {
        let files = match folder.local_path() {
            Some(_) => LocalStore::default().list_without_links(folder.path()).await,
            None => self.store(folder)?.list(Some(folder.path())).try_collect().await,
        };
        let timed = |meta: ObjectMeta| {
            let modified = meta.last_modified.timestamp_millis();
            (FileInfo::listed(folder, meta), modified)
        };
        Ok(files.map_err(|error| storage_error(folder, error))?.into_iter().map(timed).collect())
    }

    /// The folders directly in `folder`, with empty ones where the store has such things.
    pub async fn list_folders(&self, folder: &Location) -> Result<Vec<Location>> {
        let listing = self.store(folder)?.list_with_delimiter(Some(folder.path())).await;
        let folders = listing.map_err(|error| storage_error(folder, error))?.common_prefixes;
        Ok(folders.into_iter().map(|path| folder.with_path(path)).collect())
    }

    /// Like [`delete`](Self::delete), but to the user's trash on an HDFS that keeps one.
    pub async fn trash(&self, files: Vec<Location>) -> Result<()> {
        let by_store = files.into_iter().into_group_map_by(|file| file.with_path(Path::default()));
        let trash_all = |(root, files): (Location, Vec<Location>)| async move {
            let Store::Hdfs(hdfs) = self.stores.get(&root)? else {
                return self.delete(files).await;
            };
            let Some(trash) = hdfs.trash_folder().await.context(|| &root)? else {
                return self.delete(files).await;
            };
            let (hdfs, trash) = (&hdfs, &trash);
            try_each(files, |file| async move {
                hdfs.move_to_trash(trash, file.path()).await.context(|| file)
            })
            .await
        };
        try_each(by_store.into_iter().collect(), trash_all).await
    }

    /// Deletes files; one that is already gone is no failure. Tries them all before it reports one.
    pub async fn delete(&self, files: Vec<Location>) -> Result<()> {
        let delete = |file: Location| async move {
            match self.store(&file)?.delete(file.path()).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
                Err(error) => Err(storage_error(&file, error)),
            }
        };
        try_each(files, delete).await
    }

    /// Deletes `folder` and all that is in it.
    pub async fn delete_folder(&self, folder: &Location) -> Result<()> {
        if folder.parent().is_none() {
            return Err(Error::invalid(format!("{folder} is a root, which is never deleted")));
        }
        if let Store::Hdfs(hdfs) = self.stores.get(folder)? {
            return hdfs.delete_folder(folder.path()).await.context(|| folder);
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
        self.stores.close();
    }
}

/// Runs `work` on all `items`, several at once, and then reports the first failure.
async fn try_each<T, F>(items: Vec<T>, work: impl FnMut(T) -> F) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    let outcomes = stream::iter(items).map(work).buffer_unordered(CONCURRENT_DELETES);
    outcomes.fold(Ok(()), |first, next| async { first.and(next) }).await
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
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

    #[tokio::test]
    async fn one_of_many_creates_a_file() {
        let dir = tempfile::tempdir().unwrap();
        let storage = Storage::new(&Properties::new()).unwrap();
        let file = Location::parse(dir.path().to_str().unwrap()).unwrap().join("a/v1").unwrap();
        let tries = futures::future::join_all((0..8).map(|_| storage.create_new(&file, "x"))).await;
        let lost: Vec<_> = tries.into_iter().filter_map(|one| Some(one.err()?.kind())).collect();
        assert_eq!(lost, [ErrorKind::AlreadyExists; 7]);
        assert_eq!(std::fs::read_dir(dir.path().join("a")).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[tokio::test]
    async fn a_timed_listing_stays_in_its_folder() {
        let dir = tempfile::tempdir().unwrap();
        let storage = Storage::new(&Properties::new()).unwrap();
        let root = Location::parse(dir.path().to_str().unwrap()).unwrap();
        let at = |name| root.join(name).unwrap();
        storage.write(&at("outside/f"), "x").await.unwrap();
        storage.write(&at("f"), "x").await.unwrap();
        storage.rename(&at("f"), &at("t/data/f")).await.unwrap();
        std::fs::create_dir(dir.path().join("t/empty")).unwrap();
        assert_eq!(storage.list_folders(&at("t")).await.unwrap(), [at("t/data"), at("t/empty")]);

        std::os::unix::fs::symlink(dir.path().join("outside"), dir.path().join("t/link")).unwrap();
        let files = storage.list_with_times(&at("t")).await.unwrap();
        assert_eq!(files.iter().map(|(f, _)| &f.location).collect::<Vec<_>>(), [&at("t/data/f")]);
        assert!(files[0].1 > 1_700_000_000_000);
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_file_moves_to_another_disk() {
        let dirs = [tempfile::tempdir().unwrap(), tempfile::tempdir_in("/dev/shm").unwrap()];
        let [from, to] =
            dirs.each_ref().map(|dir| Location::parse(&format!("{}/a/f", dir.path().display())));
        let (from, to) = (from.unwrap(), to.unwrap());
        let storage = Storage::new(&Properties::new()).unwrap();
        let content = Bytes::from("abc".repeat(4 << 20));
        storage.write(&from, content.clone()).await.unwrap();
        storage.rename(&from, &to).await.unwrap();
        assert!(storage.read(&to).await.unwrap() == content);
        assert!(storage.read(&from).await.is_err());
    }

    #[test]
    fn half_a_key_is_refused() {
        let error = Storage::new(&Properties::from([("s3-access-key-id", "a")])).unwrap_err();
        assert!(error.to_string().contains("s3-secret-access-key"));
    }
}
