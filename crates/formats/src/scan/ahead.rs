//! Fetching what a scan will soon read from an object store, while it decodes what it has.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::common::runtime::JoinSet;
use datafusion::datasource::listing::PartitionedFile;
use lakeway_storage::{FileInfo, Storage};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{ScanFile, footer};
use crate::{FileFormat, blocks};

const FILES_AHEAD: usize = 16;

/// Fewer, since a join's filter may yet rule them out.
const FILES_BEFORE_START: usize = 4;

/// A file's place among those of its scan that are fetched ahead, in the order of handing out.
#[derive(Debug)]
struct Turn {
    /// Each with whether it was asked for.
    files: Arc<[(FileInfo, AtomicBool)]>,
    place: usize,
}

/// Tells each file which follow it. A small file is fetched whole, and of a large one the footer.
pub(super) fn link<'a>(entries: impl Iterator<Item = &'a mut PartitionedFile>) {
    let remote = entries.filter_map(|entry| {
        let ScanFile { file, format, .. } = entry.extension()?;
        let has_footer = *format == FileFormat::Parquet && file.location.is_in_object_store();
        let file = (has_footer || blocks::is_one_block(file)).then(|| file.clone())?;
        Some((entry, file))
    });
    let (entries, files): (Vec<_>, Vec<_>) = remote.unzip();
    let files: Arc<[_]> = files.into_iter().map(|file| (file, AtomicBool::new(false))).collect();
    for (place, entry) in entries.into_iter().enumerate() {
        entry.extensions.insert(Turn { files: Arc::clone(&files), place });
    }
}

/// The fetches of one partition of a scan, which end with it. The read itself reports a failure.
#[derive(Debug)]
pub(super) struct Ahead {
    storage: Arc<Storage>,
    tasks: Mutex<JoinSet<()>>,
}

impl Ahead {
    pub(super) fn new(storage: Arc<Storage>) -> Self {
        Self { storage, tasks: Mutex::default() }
    }

    /// For a scan that has not been polled yet, such as one that waits for a join's other side.
    pub(super) fn fetch_first_files(&self, first: &PartitionedFile) {
        if Handle::try_current().is_ok() {
            self.fetch_files(first, 0, FILES_BEFORE_START);
        }
    }

    pub(super) fn fetch_files_after(&self, entry: &PartitionedFile) {
        self.fetch_files(entry, 1, FILES_AHEAD);
    }

    fn fetch_files(&self, from: &PartitionedFile, skipped: usize, count: usize) {
        let Some(Turn { files, place }) = from.extension::<Turn>() else { return };
        for (file, was_asked) in files[place + skipped..].iter().take(count) {
            if was_asked.swap(true, Ordering::Relaxed) {
                continue;
            }
            let (storage, file) = (Arc::clone(&self.storage), file.clone());
            match blocks::is_one_block(&file) {
                true => self.fetch(file.clone(), std::iter::once(0..file.size).collect()),
                false => self.spawn(async move { drop(footer::load(&storage, &file).await) }),
            }
        }
    }

    pub(super) fn fetch(&self, file: FileInfo, ranges: Vec<Range<u64>>) {
        let storage = Arc::clone(&self.storage);
        self.spawn(async move { drop(blocks::fetch(&storage, &file, &ranges).await) });
    }

    fn spawn(&self, fetch: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = self.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn(fetch);
    }
}
