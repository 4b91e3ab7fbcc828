//! Files that must go unless a commit comes to point to them.

use std::sync::Arc;

use lakeway_core::{ErrorKind, Result, io};
use parking_lot::Mutex;

use crate::{Location, Storage};

/// New files that nothing points to yet. Dropping it, as a cancelled write does, deletes them.
#[derive(Debug)]
pub struct Uncommitted {
    storage: Arc<Storage>,
    files: Mutex<Vec<Location>>,
}

impl Uncommitted {
    /// No files yet.
    pub fn new(storage: Arc<Storage>) -> Self {
        Self { storage, files: Mutex::default() }
    }

    /// Records a file, before it is written.
    pub fn add(&self, file: Location) {
        self.files.lock().push(file);
    }

    /// Awaits `commit`, and deletes the files only if it certainly failed: with any error but
    /// [`ErrorKind::CommitUnknown`]. They also stay if it is dropped half way, or panics.
    pub async fn settle<T>(&self, commit: impl Future<Output = Result<T>>) -> Result<T> {
        let files = self.take();
        let outcome = commit.await;
        if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::CommitUnknown) {
            delete(Arc::clone(&self.storage), files).await;
        }
        outcome
    }

    /// Deletes the files now.
    pub async fn discard(&self) {
        delete(Arc::clone(&self.storage), self.take()).await;
    }

    fn take(&self) -> Vec<Location> {
        std::mem::take(&mut *self.files.lock())
    }
}

impl Drop for Uncommitted {
    fn drop(&mut self) {
        let files = self.take();
        if !files.is_empty() {
            drop(io::spawn_to_end(delete(Arc::clone(&self.storage), files)));
        }
    }
}

async fn delete(storage: Arc<Storage>, files: Vec<Location>) {
    if let Err(error) = storage.delete(files).await {
        tracing::warn!(%error, "an unused file was left behind");
    }
}
