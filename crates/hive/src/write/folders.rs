//! Removing the folders that a write has emptied.

use std::path::Path;

use lakeway_core::{Result, io};
use lakeway_storage::{Location, Storage};

/// Removes a folder that has only markers and checksums, if it can.
pub(super) async fn remove_bare_folder(storage: &Storage, folder: &Location) {
    let removed = async {
        let files = storage.list(folder).await?;
        if files.iter().any(|file| file.size > 0 && !file.location.name().ends_with(".crc")) {
            return Result::<()>::Ok(());
        }
        // By name, to spare a file that another engine adds meanwhile.
        storage.delete(files.into_iter().map(|file| file.location).collect()).await?;
        match folder.local_path() {
            Some(path) => {
                io::run_blocking(move || Ok(remove_empty_folders(&path).is_ok())).await.map(drop)
            }
            None if folder.to_string().starts_with("hdfs:") => storage.delete_folder(folder).await,
            None => Ok(()),
        }
    };
    if let Err(error) = removed.await {
        tracing::debug!(%error, "an empty folder was left behind");
    }
}

/// Fails on reaching a file, which it cannot delete.
pub(super) fn remove_empty_folders(folder: &Path) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_folders(&entry.path())?;
        }
    }
    std::fs::remove_dir(folder)
}
