//! Fetching what a scan will soon read from an object store, while it decodes what it has.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::common::runtime::JoinSet;
use datafusion::datasource::listing::PartitionedFile;
use lakeway_storage::{FileInfo, Storage};
use parking_lot::Mutex;

use super::ScanFile;
use crate::blocks;

const FILES_AHEAD: usize = 16;

/// A file's place among the small files of its scan, in the order in which they are handed out.
#[derive(Debug)]
struct Turn {
    /// Each with whether it was asked for.
    files: Arc<[(FileInfo, AtomicBool)]>,
    next: usize,
}

/// Tells each small file which follow it. Their time goes in waiting, not in decoding.
pub(super) fn link<'a>(entries: impl Iterator<Item = &'a mut PartitionedFile>) {
    let small = entries.filter_map(|entry| {
        let file = Some(&entry.extension::<ScanFile>()?.file)
            .filter(|file| blocks::is_one_block(file))?
            .clone();
        Some((entry, file))
    });
    let (entries, files): (Vec<_>, Vec<_>) = small.unzip();
    let files: Arc<[_]> = files.into_iter().map(|file| (file, AtomicBool::new(false))).collect();
    for (place, entry) in entries.into_iter().enumerate() {
        entry.extensions.insert(Turn { files: Arc::clone(&files), next: place + 1 });
    }
}

/// The fetches of one partition of a scan, which end with it.
#[derive(Debug)]
pub(super) struct Ahead {
    storage: Arc<Storage>,
    tasks: Mutex<JoinSet<()>>,
}

impl Ahead {
    pub(super) fn new(storage: Arc<Storage>) -> Self {
        Self { storage, tasks: Mutex::default() }
    }

    pub(super) fn fetch_files_after(&self, entry: &PartitionedFile) {
        let Some(Turn { files, next }) = entry.extension::<Turn>() else { return };
        for (file, was_asked) in files[*next..].iter().take(FILES_AHEAD) {
            if !was_asked.swap(true, Ordering::Relaxed) {
                self.fetch(file.clone(), std::iter::once(0..file.size).collect());
            }
        }
    }

    pub(super) fn fetch(&self, file: FileInfo, ranges: Vec<Range<u64>>) {
        let storage = Arc::clone(&self.storage);
        let mut tasks = self.tasks.lock();
        while tasks.try_join_next().is_some() {}
        // The read itself reports a failure.
        tasks.spawn(async move { drop(blocks::fetch(&storage, &file, &ranges).await) });
    }
}
