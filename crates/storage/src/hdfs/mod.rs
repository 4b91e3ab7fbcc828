//! HDFS as an object store.
//!
//! Reads and listings are `HdfsObjectStore`'s, with deadlines added. Writes go to its client, since
//! the store would ignore the umask and leave its temporary files behind.

mod cluster;
mod folders;
mod settings;
mod upload;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use hdfs_native::HdfsError;
use hdfs_native_object_store::HdfsObjectStore;
use lakeway_core::{Error, ErrorKind, io};
use object_store::path::Path;
use object_store::{
    CopyMode, CopyOptions, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    OBJECT_STORE_COALESCE_DEFAULT, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, RenameOptions, RenameTargetMode,
    Result, coalesce_ranges,
};

use self::cluster::{Cluster, raw, within_deadline};
pub(crate) use self::settings::HdfsSettings;
use self::upload::Upload;

const CONCURRENT_DELETES: usize = 16;
/// How many items of a stream cross from the I/O threads at once.
const PACKETS_AT_ONCE: usize = 16;
const NAMES_AT_ONCE: usize = 1000;

#[derive(Debug)]
pub(crate) struct Hdfs(Arc<Cluster>);

impl Hdfs {
    pub(crate) fn new(settings: HdfsSettings, scheme: &str, authority: &str) -> Self {
        Self(Arc::new(Cluster::new(settings, scheme, authority)))
    }

    pub(crate) async fn delete_folder(&self, folder: &Path) -> lakeway_core::Result<()> {
        self.0.delete(absolute(folder), true).await
    }

    pub(crate) async fn trash_folder(&self) -> lakeway_core::Result<Option<String>> {
        self.0.trash_folder().await
    }

    pub(crate) async fn move_to_trash(&self, trash: &str, file: &Path) -> lakeway_core::Result<()> {
        self.0.move_to_trash(trash, file).await
    }
}

fn absolute(path: &Path) -> String {
    format!("/{path}")
}

/// Callers of a store tell only these two kinds apart; `storage_error` recovers the others.
fn store_error(error: Error) -> object_store::Error {
    let path = String::new();
    match error.kind() {
        ErrorKind::NotFound => object_store::Error::NotFound { path, source: error.into() },
        ErrorKind::AlreadyExists => {
            object_store::Error::AlreadyExists { path, source: error.into() }
        }
        _ => object_store::Error::Generic { store: "HDFS", source: error.into() },
    }
}

/// `items`, polled on the I/O threads, with a deadline for each to arrive.
fn guarded<T: Send + 'static>(
    items: BoxStream<'static, Result<T>>,
    at_once: usize,
) -> BoxStream<'static, Result<T>> {
    let batches = stream::try_unfold(items.try_ready_chunks(at_once), |mut batches| {
        let next = within_deadline(async move {
            let batch = batches.try_next().await.map_err(|failure| failure.1)?;
            Ok(batch.map(|batch| (stream::iter(batch).map(Ok), batches)))
        });
        io::run(next).map(|outcome| outcome.map_err(store_error))
    });
    batches.try_flatten().boxed()
}

impl fmt::Display for Hdfs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("HDFS")
    }
}

#[async_trait]
impl ObjectStore for Hdfs {
    async fn put_opts(&self, to: &Path, data: PutPayload, opts: PutOptions) -> Result<PutResult> {
        if let PutMode::Update(_) = opts.mode {
            return Err(store_error(Error::unsupported("HDFS has no conditional update")));
        }
        let overwrite = opts.mode == PutMode::Overwrite;
        let mut upload = Upload::start(&self.0, to, overwrite).map_err(store_error)?;
        upload.put_part(data).await?;
        upload.complete().await
    }

    async fn put_multipart_opts(
        &self,
        to: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(Upload::start(&self.0, to, true).map_err(store_error)?))
    }

    async fn get_opts(&self, file: &Path, opts: GetOptions) -> Result<GetResult> {
        let file = file.clone();
        let get = self.0.call("open", move |client| {
            let (file, opts) = (file.clone(), opts.clone());
            async move { HdfsObjectStore::new(client).get_opts(&file, opts).await }
        });
        let mut result = get.await.map_err(store_error)?;
        if let GetResultPayload::Stream(packets) = result.payload {
            result.payload = GetResultPayload::Stream(guarded(packets, PACKETS_AT_ONCE));
        }
        Ok(result)
    }

    /// Asks the name node once for all the ranges.
    async fn get_ranges(&self, file: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let path = absolute(file);
        let open = self.0.call("open", move |client| {
            let path = path.clone();
            async move { client.read(&path).await.map_err(raw) }
        });
        let reader = Arc::new(open.await.map_err(store_error)?);
        let read = |range: Range<u64>| {
            let reader = Arc::clone(&reader);
            let read = io::run(within_deadline(async move {
                let (start, end) = (range.start as usize, range.end as usize);
                if start > end || end > reader.file_length() {
                    let cause = format!("bytes {range:?} are past the end of the file");
                    return Err(raw(HdfsError::InvalidArgument(cause)));
                }
                reader.read_range(start, end - start).await.map_err(raw)
            }));
            read.map(|outcome| outcome.map_err(store_error))
        };
        coalesce_ranges(ranges, read, OBJECT_STORE_COALESCE_DEFAULT).await
    }

    fn delete_stream(
        &self,
        files: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let cluster = Arc::clone(&self.0);
        let deletes = files.map_ok(move |file| {
            let cluster = Arc::clone(&cluster);
            async move {
                cluster.delete(absolute(&file), false).await.map(|()| file).map_err(store_error)
            }
        });
        deletes.try_buffered(CONCURRENT_DELETES).boxed()
    }

    fn list(&self, folder: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (cluster, folder) = (Arc::clone(&self.0), folder.cloned());
        let start = move |client| {
            let mut files = HdfsObjectStore::new(client).list(folder.as_ref()).fuse();
            async move {
                let first = files.try_next().await?;
                Ok(stream::iter(first.map(Ok)).chain(guarded(files.boxed(), NAMES_AT_ONCE)))
            }
        };
        let files = async move { cluster.call("list", start).await.map_err(store_error) };
        stream::once(files).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, folder: Option<&Path>) -> Result<ListResult> {
        let folder = folder.cloned();
        let list = self.0.call("list", move |client| {
            let folder = folder.clone();
            async move { HdfsObjectStore::new(client).list_with_delimiter(folder.as_ref()).await }
        });
        list.await.map_err(store_error)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, opts: CopyOptions) -> Result<()> {
        let mut packets = self.get(from).await?.into_stream();
        let overwrite = opts.mode == CopyMode::Overwrite;
        let mut upload = Upload::start(&self.0, to, overwrite).map_err(store_error)?;
        while let Some(packet) = packets.try_next().await? {
            upload.put_part(packet.into()).await?;
        }
        upload.complete().await.map(drop)
    }

    async fn rename_opts(&self, from: &Path, to: &Path, opts: RenameOptions) -> Result<()> {
        let folder = absolute(&to.parent().unwrap_or_default());
        let permission = self.0.settings.folder_permission();
        self.0.create_folder(folder, permission).await.map_err(store_error)?;
        let overwrite = opts.target_mode == RenameTargetMode::Overwrite;
        self.0.rename(absolute(from), absolute(to), overwrite).await.map_err(store_error)
    }
}
