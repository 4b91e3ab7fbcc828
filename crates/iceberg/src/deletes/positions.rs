//! Reading position deletes, from delete files and from deletion vectors.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use datafusion::object_store::ObjectStoreExt;
use futures::TryStreamExt;
use lakeway_core::{Error, Result, ResultExt};
use lakeway_formats::{FieldMatch, FileCache};
use lakeway_storage::{FileInfo, Location, Storage, storage_error};
use roaring::RoaringTreemap;

use super::file::{Content, DeleteFile, Vector};
use super::vector;
use crate::manifest::{LiveFile, concurrently};
use crate::scan::read_files;

/// The reserved ids of a position delete file's columns.
pub(super) const PATH_ID: i32 = 2_147_483_546;
pub(super) const POSITION_ID: i32 = 2_147_483_545;

const CACHE_BYTES: u64 = 256 << 20;

type ByPath = HashMap<String, RoaringTreemap>;

static POSITIONS: LazyLock<FileCache<ByPath>> =
    LazyLock::new(|| FileCache::new(CACHE_BYTES, |files| files.iter().map(size_of_entry).sum()));

fn size_of_entry((path, rows): (&String, &RoaringTreemap)) -> usize {
    path.len() + rows.serialized_size() + size_of::<(String, RoaringTreemap)>()
}

/// The one data file that a position delete file or a deletion vector is about, if there is one.
pub(crate) fn referenced_file(deletes: &LiveFile) -> Option<&str> {
    deletes.columns().referenced_data_file(deletes.row).or_else(|| match path_bounds(deletes)? {
        (lower, upper) if lower == upper => str::from_utf8(lower).ok(),
        _ => None,
    })
}

pub(super) fn may_name(deletes: &LiveFile, path: &str) -> bool {
    path_bounds(deletes).is_none_or(|(lower, upper)| (lower..=upper).contains(&path.as_bytes()))
}

fn path_bounds(deletes: &LiveFile) -> Option<(&[u8], &[u8])> {
    let bound = |map| deletes.columns().stored_bound(map, PATH_ID, deletes.row);
    bound("lower_bounds").zip(bound("upper_bounds"))
}

/// The positions that `files` delete from the data file at `path`.
pub(crate) async fn deleted_positions(
    storage: &Arc<Storage>,
    files: &[DeleteFile],
    path: &str,
) -> Result<RoaringTreemap> {
    let loaded = concurrently(files.iter().map(|file| load(storage, file)).collect()).await?;
    let own = loaded.iter().filter_map(|by_path| by_path.get(path));
    Ok(own.fold(RoaringTreemap::new(), |all, positions| all | positions))
}

async fn load(storage: &Arc<Storage>, file: &DeleteFile) -> Result<Arc<ByPath>> {
    let Content::Vector(vector) = &file.content else {
        return POSITIONS.get(storage, &file.file, read_rows(storage, file)).await;
    };
    // One Puffin file holds many vectors.
    let key = FileInfo { version: Some(vector.offset.to_string()), ..file.file.clone() };
    let read = read_vector(storage, &key.location, vector);
    POSITIONS.get(storage, &key, read).await.context(|| &key.location)
}

async fn read_vector(storage: &Storage, location: &Location, listed: &Vector) -> Result<ByPath> {
    let range = listed.offset..listed.offset + listed.length;
    let blob = storage.store(location)?.get_range(location.path(), range).await;
    let positions = vector::decode(&blob.map_err(|error| storage_error(location, error))?)?;
    if positions.len() != listed.rows {
        return Err(Error::corrupt(
            "a deletion vector does not have the rows that its manifest counts",
        ));
    }
    Ok(HashMap::from([(listed.data_file.clone(), positions)]))
}

async fn read_rows(storage: &Arc<Storage>, file: &DeleteFile) -> Result<ByPath> {
    let columns =
        [(PATH_ID, "file_path", DataType::Utf8View), (POSITION_ID, "pos", DataType::Int64)];
    let fields = columns.clone().map(|(_, name, data_type)| Field::new(name, data_type, false));
    let matches = columns.map(|(id, name, _)| FieldMatch {
        id: Some(id),
        names: vec![name.into()],
        ..FieldMatch::default()
    });
    let schema = Schema::new(fields.to_vec());
    let mut batches = read_files(storage, schema, matches.into(), vec![file.scan_file()?])?;
    let mut by_path = ByPath::new();
    while let Some(batch) = batches.try_next().await? {
        let (paths, positions) = (batch.column(0), batch.column(1).as_primitive::<Int64Type>());
        for run in arrow::compute::partition(std::slice::from_ref(paths))?.ranges() {
            let path = paths.as_string_view().value(run.start).to_owned();
            let run = positions.values()[run].iter().map(|&position| position.cast_unsigned());
            by_path.entry(path).or_default().extend(run);
        }
    }
    Ok(by_path)
}

/// Which of the rising `positions` are not among the rising `deleted`.
pub(super) fn survivors(deleted: &[i64], positions: &[i64]) -> BooleanBuffer {
    let mut keep = BooleanBufferBuilder::new(positions.len());
    keep.append_n(positions.len(), true);
    if let (Some(&first), Some(&last)) = (positions.first(), positions.last()) {
        let has_gaps = (last - first) as usize + 1 != positions.len();
        let start = deleted.partition_point(|&position| position < first);
        for position in deleted[start..].iter().take_while(|&&position| position <= last) {
            let row = if has_gaps {
                positions.binary_search(position)
            } else {
                Ok((position - first) as usize)
            };
            row.into_iter().for_each(|row| keep.set_bit(row, false));
        }
    }
    keep.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_deleted_positions_go_when_pages_were_skipped() {
        let kept =
            |positions: &[i64]| survivors(&[1, 4, 5, 9], positions).iter().collect::<Vec<_>>();
        assert_eq!(kept(&[3, 4, 5, 6]), [true, false, false, true]);
        assert_eq!(kept(&[0, 2, 5, 8, 9]), [true, true, false, true, false]);
    }
}
