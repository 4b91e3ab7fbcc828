//! Files in an object store, read in blocks: those of one read are fetched together, can be fetched
//! ahead of it, and are kept for the next.

mod kept;

use std::ops::Range;
use std::sync::LazyLock;

use bytes::{Bytes, BytesMut};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lakeway_core::{Error, Result};
use lakeway_storage::{FileInfo, Storage, storage_error};
use object_store::ObjectStoreExt;

use self::kept::Kept;

const BLOCK_BYTES: u64 = 2 << 20;
const BLOCKS_IN_FLIGHT: usize = 16;

static BLOCKS: LazyLock<Kept> = LazyLock::new(Kept::for_this_machine);

/// The bytes of each range. All must be inside the file, and none empty.
pub(crate) async fn read(
    storage: &Storage,
    file: &FileInfo,
    ranges: &[Range<u64>],
) -> Result<Vec<Bytes>> {
    let blocks = fetch(storage, file, ranges).await?;
    let assemble = |range: &Range<u64>| {
        let first = blocks.partition_point(|(number, _)| *number < range.start / BLOCK_BYTES);
        let pieces = blocks[first..][..numbers(range).count()].iter().map(|(number, block)| {
            let start = number * BLOCK_BYTES;
            let end = block.len().min((range.end - start) as usize);
            block.slice(range.start.saturating_sub(start) as usize..end)
        });
        pieces.exactly_one().unwrap_or_else(|pieces| {
            let mut whole = BytesMut::with_capacity((range.end - range.start) as usize);
            pieces.for_each(|piece| whole.extend_from_slice(&piece));
            whole.freeze()
        })
    };
    Ok(ranges.iter().map(assemble).collect())
}

/// The blocks that hold `ranges`, in order, each with its number.
pub(crate) async fn fetch(
    storage: &Storage,
    file: &FileInfo,
    ranges: &[Range<u64>],
) -> Result<Vec<(u64, Bytes)>> {
    let store = &storage.store(&file.location)?;
    let block = |number: u64| async move {
        let range = number * BLOCK_BYTES..file.size.min((number + 1) * BLOCK_BYTES);
        let load = async {
            let bytes = store.get_range(file.location.path(), range.clone()).await;
            let bytes = bytes.map_err(|error| storage_error(&file.location, error))?;
            let is_whole = bytes.len() as u64 == range.end - range.start;
            // A short answer is a slice of the connection's buffer, and would keep all of it.
            let is_short = (bytes.len() as u64) < BLOCK_BYTES;
            let bytes = if is_short { Bytes::copy_from_slice(&bytes) } else { bytes };
            is_whole.then_some(bytes).ok_or_else(cut_short)
        };
        Ok((number, BLOCKS.get(storage, file, number, load).await?))
    };
    let wanted: Vec<_> = ranges.iter().flat_map(numbers).sorted().dedup().map(block).collect();
    stream::iter(wanted).buffered(BLOCKS_IN_FLIGHT).try_collect().await
}

/// Whether one request brings all of `file`.
pub(crate) fn is_one_block(file: &FileInfo) -> bool {
    file.size <= BLOCK_BYTES && file.location.is_in_object_store()
}

fn numbers(range: &Range<u64>) -> Range<u64> {
    range.start / BLOCK_BYTES..range.end.div_ceil(BLOCK_BYTES)
}

pub(crate) fn cut_short() -> Error {
    Error::corrupt("the file is shorter than its table says")
}
