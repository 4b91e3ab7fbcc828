//! A file's bytes: by range, or in order.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::physical_plan::metrics::Count;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use lakeway_core::{Error, Result};
use lakeway_storage::{FileInfo, Storage, storage_error};

use crate::blocks;

const CHUNK_BYTES: u64 = 4 << 20;
const CHUNKS_IN_FLIGHT: usize = 3;

/// The size of the first read past the end of a range, to finish its last line or block.
const FIRST_OVERRUN_BYTES: u64 = 64 << 10;

pub(super) type Chunks = BoxStream<'static, Result<Bytes>>;

/// One file in its catalog's store.
#[derive(Debug, Clone)]
pub(crate) struct Source {
    storage: Arc<Storage>,
    pub(crate) file: FileInfo,
    bytes_read: Count,
}

impl Source {
    pub(crate) fn new(storage: &Arc<Storage>, file: &FileInfo, bytes_read: Count) -> Self {
        Self { storage: Arc::clone(storage), file: file.clone(), bytes_read }
    }

    pub(crate) async fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let location = &self.file.location;
        if ranges.iter().any(|range| range.start > range.end || range.end > self.file.size) {
            return Err(Error::corrupt("the file is damaged: it points past its own end"));
        }
        // Stores refuse an empty range.
        let filled: Vec<_> = ranges.iter().filter(|range| !range.is_empty()).cloned().collect();
        let parts = if location.is_in_object_store() {
            blocks::read(&self.storage, &self.file, &filled).await?
        } else {
            let parts = self.storage.store(location)?.get_ranges(location.path(), &filled).await;
            parts.map_err(|error| storage_error(location, error))?
        };
        let mut parts = parts.into_iter();
        let next = |range: &Range<u64>| {
            let part = if range.is_empty() { Some(Bytes::new()) } else { parts.next() };
            let whole = part.filter(|part| part.len() as u64 == range.end - range.start);
            whole.inspect(|part| self.bytes_read.add(part.len())).ok_or_else(blocks::cut_short)
        };
        ranges.iter().map(next).collect()
    }

    pub(crate) async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_ranges(&[range]).await?.pop().unwrap_or_default())
    }

    /// The bytes from the start of `range` to the end of the file. Only `range` is read ahead.
    pub(super) fn chunks(&self, range: Range<u64>) -> Chunks {
        let (size, end) = (self.file.size, range.end.min(self.file.size));
        let inside = (range.start..end).step_by(CHUNK_BYTES as usize);
        let inside = inside.map(move |start| start..end.min(start + CHUNK_BYTES));
        let beyond = std::iter::successors(Some(end..end + FIRST_OVERRUN_BYTES), |last| {
            Some(last.end..last.end + CHUNK_BYTES.min(4 * (last.end - last.start)))
        });
        let beyond = (beyond.take_while(move |range| range.start < size))
            .map(move |range| range.start..range.end.min(size));
        let source = self.clone();
        let read = move |range| {
            let source = source.clone();
            async move { source.read(range).await }
        };
        let ahead = stream::iter(inside).map(read.clone()).buffered(CHUNKS_IN_FLIGHT);
        ahead.chain(stream::iter(beyond).then(read)).boxed()
    }
}

/// A window on a stream of bytes.
pub(super) struct Input {
    chunks: Chunks,
    buffer: Vec<u8>,
    consumed: usize,
    /// Where in the stream the window starts.
    pub(super) offset: u64,
}

impl Input {
    pub(super) fn new(chunks: Chunks, offset: u64) -> Self {
        Self { chunks: chunks.fuse().boxed(), buffer: Vec::new(), consumed: 0, offset }
    }

    pub(super) fn window(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    /// Widens the window to at least `length` bytes. False if the stream ends first.
    pub(super) async fn fill(&mut self, length: usize) -> Result<bool> {
        while self.window().len() < length {
            let Some(chunk) = self.chunks.try_next().await? else { return Ok(false) };
            self.buffer.drain(..std::mem::take(&mut self.consumed));
            self.buffer.extend_from_slice(&chunk);
        }
        Ok(true)
    }

    pub(super) fn consume(&mut self, length: usize) {
        self.consumed += length;
        self.offset += length as u64;
    }
}
