//! This machine's files, written so that they outlive a power cut.
//!
//! `LocalFileSystem` never syncs, so a commit could reach the disk before the files that it names.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::path::{Path as FilePath, PathBuf};
use std::{fmt, iter};

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, RenameOptions,
    RenameTargetMode, Result, UploadPart,
};

#[derive(Debug, Default)]
pub(crate) struct LocalStore(LocalFileSystem);

impl LocalStore {
    /// The files under `folder`, without links or what they lead to.
    pub(crate) async fn list_without_links(&self, folder: &Path) -> Result<Vec<ObjectMeta>> {
        let root = PathBuf::from(format!("/{folder}"));
        blocking(root, |root| {
            let (mut files, mut folders) = (Vec::new(), vec![root.to_owned()]);
            while let Some(folder) = folders.pop() {
                for entry in unless_gone(fs::read_dir(folder))?.into_iter().flatten() {
                    let entry = entry?;
                    match unless_gone(entry.metadata())? {
                        Some(found) if found.is_dir() => folders.push(entry.path()),
                        Some(found) if found.is_file() => {
                            files.extend(meta(&entry.path(), &found)?)
                        }
                        _ => {}
                    }
                }
            }
            Ok(files)
        })
        .await
    }

    /// Creates the folders above `location`, and gives its name on this machine.
    async fn prepare(&self, location: &Path) -> Result<PathBuf> {
        let file = self.0.path_to_filesystem(location)?;
        blocking(file, |file| create_parents(file).map(|()| file.to_owned())).await
    }
}

/// `None` for a file that no [`Path`] can name, and so no table either.
fn meta(file: &FilePath, found: &fs::Metadata) -> io::Result<Option<ObjectMeta>> {
    let last_modified = found.modified()?.into();
    let location = file.to_str().and_then(|text| Path::parse(text).ok());
    let size = found.len();
    Ok(location.map(|location| ObjectMeta {
        location,
        last_modified,
        size,
        e_tag: None,
        version: None,
    }))
}

fn unless_gone<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn create_parents(file: &FilePath) -> io::Result<()> {
    let missing: Vec<_> = file.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
    missing.first().map_or(Ok(()), fs::create_dir_all)?;
    missing.into_iter().try_for_each(sync_name)
}

/// Makes the entry for `path` in its folder durable, where the file system can.
fn sync_name(path: &FilePath) -> io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all()) {
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => {
            Ok(())
        }
        outcome => outcome,
    }
}

/// The content is on the disk before the name is, so a crash leaves the old file or the new one.
fn put(file: &FilePath, payload: &PutPayload, mode: &PutMode) -> io::Result<()> {
    create_parents(file)?;
    // The dot hides it from Hive and Spark, and the ending from `LocalFileSystem`.
    let staged = file.with_file_name(format!(".staged#{}", rand::random::<u64>()));
    let publish = || {
        let mut output = File::create_new(&staged)?;
        payload.iter().try_for_each(|bytes| output.write_all(bytes))?;
        output.sync_data()?;
        drop(output);
        match mode {
            PutMode::Create => fs::hard_link(&staged, file),
            _ => fs::rename(&staged, file),
        }
    };
    let outcome = publish();
    fs::remove_file(&staged).ok();
    outcome.and_then(|()| sync_name(file))
}

async fn blocking<T: Send + 'static>(
    path: PathBuf,
    work: impl FnOnce(&FilePath) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let name = path.display().to_string();
    let outcome = lakeway_core::io::run_blocking(move || Ok(work(&path))).await;
    outcome.map_err(io::Error::other).flatten().map_err(|error| match error.kind() {
        ErrorKind::NotFound => Error::NotFound { path: name, source: error.into() },
        ErrorKind::AlreadyExists => Error::AlreadyExists { path: name, source: error.into() },
        _ => Error::Generic { store: "local file", source: error.into() },
    })
}

/// Whether a rename failed only because its two ends are on different disks.
pub(crate) fn crosses_disks(error: &Error) -> bool {
    iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == ErrorKind::CrossesDevices)
}

impl fmt::Display for LocalStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for LocalStore {
    async fn put_opts(&self, to: &Path, data: PutPayload, opts: PutOptions) -> Result<PutResult> {
        if matches!(opts.mode, PutMode::Update(_)) || !opts.attributes.is_empty() {
            // It refuses these.
            return self.0.put_opts(to, data, opts).await;
        }
        blocking(self.0.path_to_filesystem(to)?, move |file| put(file, &data, &opts.mode)).await?;
        Ok(PutResult { e_tag: None, version: None, extensions: Default::default() })
    }

    async fn put_multipart_opts(
        &self,
        to: &Path,
        opts: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let file = self.prepare(to).await?;
        Ok(Box::new(Upload { parts: self.0.put_multipart_opts(to, opts).await?, file }))
    }

    async fn get_opts(&self, file: &Path, opts: GetOptions) -> Result<GetResult> {
        self.0.get_opts(file, opts).await
    }

    async fn get_ranges(&self, file: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.0.get_ranges(file, ranges).await
    }

    fn delete_stream(
        &self,
        files: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        // `LocalFileSystem` will not delete the unfinished upload that a killed writer leaves.
        let delete = |file: Result<Path>| async move {
            let file = file?;
            blocking(format!("/{file}").into(), |path| fs::remove_file(path)).await.map(|()| file)
        };
        files.then(delete).boxed()
    }

    fn list(&self, folder: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(folder)
    }

    async fn list_with_delimiter(&self, folder: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(folder).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, opts: CopyOptions) -> Result<()> {
        let file = self.prepare(to).await?;
        self.0.copy_opts(from, to, opts).await?;
        blocking(file, sync_name).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, opts: RenameOptions) -> Result<()> {
        if opts.target_mode == RenameTargetMode::Create {
            let file = self.prepare(to).await?;
            self.0.rename_opts(from, to, opts).await?;
            return blocking(file, sync_name).await;
        }
        let to = self.0.path_to_filesystem(to)?;
        blocking(self.0.path_to_filesystem(from)?, move |from| {
            // A missing file must leave no empty folders behind.
            fs::symlink_metadata(from)?;
            create_parents(&to)?;
            fs::rename(from, &to)?;
            sync_name(&to)
        })
        .await
    }
}

#[derive(Debug)]
struct Upload {
    parts: Box<dyn MultipartUpload>,
    file: PathBuf,
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        self.parts.put_part(data)
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let result = self.parts.complete().await?;
        let sync = |file: &FilePath| {
            File::options().write(true).open(file)?.sync_data()?;
            sync_name(file)
        };
        blocking(self.file.clone(), sync).await.map(|()| result)
    }

    async fn abort(&mut self) -> Result<()> {
        self.parts.abort().await
    }
}
