//! Parquet footers: read once, cleared of what would mislead a scan, and cached.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::parquet::DecodeResult;
use datafusion::parquet::arrow::parquet_to_arrow_schema;
use datafusion::parquet::basic::Type;
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::metadata::{
    ColumnChunkMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataPushDecoder,
};
use futures::FutureExt;
use lakeway_core::types::instant;
use lakeway_core::{Error, ErrorKind, Result};
use lakeway_storage::{FileInfo, Storage, storage_error};
use object_store::ObjectStoreExt;

use super::open::undecodable;
use crate::convert::{map_leaf_types, retyped};
use crate::{FileCache, blocks};

const CACHE_BYTES: u64 = 256 << 20;

/// Holds most footers whole, so that one request is enough.
const FIRST_READ_BYTES: u64 = 128 << 10;

static FOOTERS: LazyLock<FileCache<Footer>> = LazyLock::new(|| {
    FileCache::new(CACHE_BYTES, |footer| {
        footer.metadata.memory_size() + footer.schema.fields().size() + footer.indexes.1.len()
    })
});

#[derive(Debug)]
pub(super) struct Footer {
    pub(super) metadata: Arc<ParquetMetaData>,
    /// From Parquet's own types, with field ids, and INT96 in microseconds so that no year
    /// overflows. An Arrow schema that the writer stored is ignored, as other engines do.
    pub(super) schema: Schema,
    /// The page indexes and where they start, if they came with the footer from an object store.
    indexes: (u64, Bytes),
}

impl Footer {
    /// The bytes of `range`, if they need no request.
    pub(super) fn held(&self, range: &Range<u64>) -> Option<Bytes> {
        let (start, bytes) = &self.indexes;
        within(*start, bytes, range).map(|part| bytes.slice_ref(part))
    }
}

/// The part `range` of a file, out of its `bytes` from `start` on.
fn within<'a>(start: u64, bytes: &'a [u8], range: &Range<u64>) -> Option<&'a [u8]> {
    let place = |offset: u64| usize::try_from(offset.checked_sub(start)?).ok();
    bytes.get(place(range.start)?..place(range.end)?)
}

pub(super) async fn load(storage: &Storage, file: &FileInfo) -> Result<Arc<Footer>> {
    let load = AssertUnwindSafe(async {
        let (metadata, tail) = read(storage, file).await?;
        let indexes = indexes(&metadata, file, &tail).unwrap_or_default();
        prepare(metadata, indexes).map_err(corrupt)
    });
    let load = load.catch_unwind().map(|loaded| loaded.unwrap_or_else(|_| Err(undecodable())));
    FOOTERS.get(storage, file, load).await
}

/// A Parquet file's footer, less the bounds that cannot be trusted.
pub async fn parquet_footer(storage: &Storage, file: &FileInfo) -> Result<Arc<ParquetMetaData>> {
    Ok(Arc::clone(&load(storage, file).await?.metadata))
}

/// The footer, and the end of the file that was read first.
async fn read(storage: &Storage, file: &FileInfo) -> Result<(ParquetMetaData, Bytes)> {
    let store = storage.store(&file.location)?;
    let mut decoder = ParquetMetaDataPushDecoder::try_new(file.size)
        .map_err(corrupt)?
        .with_page_index_policy(PageIndexPolicy::Skip);
    let end = file.size.saturating_sub(FIRST_READ_BYTES)..file.size;
    let (mut wanted, mut tail) = (vec![end], None);
    loop {
        for range in wanted {
            if range.is_empty() || range.end > file.size {
                return Err(Error::corrupt("not a Parquet file: its footer is larger than it"));
            }
            let bytes = if blocks::is_one_block(file) {
                blocks::read(storage, file, std::slice::from_ref(&range)).await?.remove(0)
            } else {
                let bytes = store.get_range(file.location.path(), range.clone()).await;
                bytes.map_err(|error| storage_error(&file.location, error))?
            };
            tail.get_or_insert_with(|| bytes.clone());
            decoder.push_range(range, bytes).map_err(corrupt)?;
        }
        wanted = match decoder.try_decode().map_err(corrupt)? {
            DecodeResult::NeedsData(ranges) => ranges,
            DecodeResult::Data(metadata) => return Ok((metadata, tail.unwrap_or_default())),
            DecodeResult::Finished => return Err(Error::corrupt("not a Parquet file")),
        };
    }
}

fn indexes(metadata: &ParquetMetaData, file: &FileInfo, tail: &[u8]) -> Option<(u64, Bytes)> {
    if !file.location.is_in_object_store() || blocks::is_one_block(file) {
        return None;
    }
    let chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
    let starts =
        chunks.flat_map(|chunk| [chunk.column_index_offset(), chunk.offset_index_offset()]);
    let start = starts.flatten().min()?.try_into().ok()?;
    let bytes = within(file.size.checked_sub(tail.len() as u64)?, tail, &(start..file.size))?;
    Some((start, Bytes::copy_from_slice(bytes)))
}

fn corrupt(error: ParquetError) -> Error {
    Error::wrap(ErrorKind::Corrupt, error)
}

fn prepare(metadata: ParquetMetaData, indexes: (u64, Bytes)) -> Result<Footer, ParquetError> {
    let descriptor = metadata.file_metadata().schema_descr();
    let plain = parquet_to_arrow_schema(descriptor, None)?;
    // DataFusion's own coercion misses the lists and maps of Hive and old Sparks.
    let mut stored = descriptor.columns().iter().map(|column| column.physical_type());
    let mut in_micros = |leaf: &DataType| match stored.next() {
        Some(Type::INT96) => instant(),
        _ => leaf.clone(),
    };
    let field =
        |field: &FieldRef| retyped(field, map_leaf_types(field.data_type(), &mut in_micros));
    let schema = Schema::new(plain.fields().iter().map(field).collect::<Vec<_>>());

    let mut builder = metadata.into_builder();
    let mut row_groups = builder.take_row_groups();
    for chunk in row_groups.iter_mut().flat_map(|group| group.columns_mut()) {
        if has_false_bounds(chunk) {
            let cleared = chunk.clone().into_builder().clear_statistics();
            *chunk = cleared.set_column_index_offset(None).set_column_index_length(None).build()?;
        }
    }
    Ok(Footer { metadata: Arc::new(builder.set_row_groups(row_groups).build()), schema, indexes })
}

/// DataFusion trusts every bound. But those of floats leave NaN out, INT96 has no order, and old
/// writers compared bytes as signed.
fn has_false_bounds(chunk: &ColumnChunkMetaData) -> bool {
    match chunk.column_type() {
        Type::FLOAT | Type::DOUBLE | Type::INT96 => true,
        Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY => chunk
            .statistics()
            .is_some_and(|stats| stats.is_min_max_deprecated() && stats.min_bytes_opt().is_some()),
        Type::BOOLEAN | Type::INT32 | Type::INT64 => false,
    }
}
