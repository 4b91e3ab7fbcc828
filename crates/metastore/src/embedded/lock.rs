//! Table locks as the operating system's file locks, which end with the process that holds them.

use std::fs::{self, File, TryLockError};
use std::future::ready;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use lakeway_core::{Result, TableName, io};

use super::file_failure;
use crate::TableLock;
use crate::lock::wait_for_lock;

/// The file is never deleted: a waiter would then lock one file, and a newcomer another.
#[derive(Debug)]
pub(super) struct FileLock(Arc<File>);

impl FileLock {
    pub(super) async fn acquire(
        folder: PathBuf,
        table: TableName,
        timeout: Duration,
    ) -> Result<Self> {
        let file = io::run_blocking(move || {
            let folder = folder.join(table.schema);
            fs::create_dir_all(&folder).map_err(file_failure)?;
            File::options()
                .create(true)
                .append(true)
                .read(true)
                .open(folder.join(table.table))
                .map_err(file_failure)
        });
        let file = Arc::new(file.await?);
        let lock = Self(Arc::clone(&file));
        let try_lock = move || {
            ready(match file.try_lock() {
                Ok(()) => Ok(true),
                Err(TryLockError::WouldBlock) => Ok(false),
                Err(TryLockError::Error(error)) => Err(file_failure(error)),
            })
        };
        wait_for_lock(timeout, try_lock).await?;
        Ok(lock)
    }
}

#[async_trait]
impl TableLock for FileLock {
    /// A file lock cannot expire.
    async fn ensure_held(&self) -> Result<()> {
        Ok(())
    }

    async fn release(self: Box<Self>) {}
}

impl Drop for FileLock {
    /// Closing is not enough while a child process that was just forked shares the file.
    fn drop(&mut self) {
        if let Err(error) = self.0.unlock() {
            tracing::debug!(%error, "a table's lock is released by closing its file");
        }
    }
}
