//! A manifest decoded into columns.

use std::sync::{Arc, LazyLock};

use arrow::array::{
    Array, ArrayRef, AsArray, Int32Array, Int64Array, ListArray, StringArray, StructArray,
};
use arrow::compute::kernels::cmp::neq;
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::datatypes::{DataType, Int32Type, Int64Type};
use arrow_avro::reader::{ReaderBuilder, read_header_info};
use arrow_avro::schema::AvroSchema;
use iceberg::spec::{ManifestFile, ManifestStatus, PrimitiveType};
use lakeway_core::{Error, Result, ResultExt, io};
use lakeway_formats::FileCache;
use lakeway_storage::{Location, Storage};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::{Metrics, encrypted};
use crate::state::immutable;
use crate::values::decode;

const CACHE_BYTES: u64 = 512 << 20;

/// Fields of `data_file` that no scan needs.
const UNREAD_FIELDS: [&str; 3] = ["column_sizes", "value_counts", "split_offsets"];

static MANIFESTS: LazyLock<FileCache<Manifest>> = LazyLock::new(|| {
    FileCache::new(CACHE_BYTES, |manifest| manifest.files.get_array_memory_size())
});

static DECODERS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(io::cores()));

/// How much of a manifest is decoded.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    /// What a scan needs, which is cached.
    Scan,
    Full,
}

/// The live entries of one manifest, a row for each file.
#[derive(Debug)]
pub(crate) struct Manifest {
    /// The entries' `data_file`, which the typed fields share their memory with.
    files: StructArray,
    pub(crate) paths: StringArray,
    pub(super) formats: StringArray,
    pub(crate) row_counts: Int64Array,
    pub(super) sizes: Int64Array,
    /// These three are NULL where the manifest list has the value.
    pub(super) snapshot_ids: Int64Array,
    pub(super) sequences: Int64Array,
    pub(super) file_sequences: Int64Array,
    /// The rows in earlier files that have no `first_row_id` of their own.
    pub(super) row_id_offsets: Vec<i64>,
}

impl Manifest {
    pub(super) async fn read(
        storage: &Storage,
        listed: &ManifestFile,
        detail: Detail,
    ) -> Result<Arc<Self>> {
        if listed.key_metadata.is_some() {
            return Err(encrypted());
        }
        let location = Location::parse(&listed.manifest_path)?;
        let file = immutable(location, listed.manifest_length.unsigned_abs());
        let counts = listed.added_files_count.zip(listed.existing_files_count);
        let expected = counts.map(|(added, existing)| added as usize + existing as usize);
        let load = async {
            let bytes = storage.read(&file.location).await?;
            let _turn = DECODERS.acquire().await;
            let decode = move || Self::decode(&bytes, expected, detail);
            io::run_blocking(decode).await.context(|| &file.location)
        };
        match detail {
            Detail::Scan => MANIFESTS.get(storage, &file, load).await,
            Detail::Full => load.await.map(Arc::new),
        }
    }

    fn decode(bytes: &[u8], expected: Option<usize>, detail: Detail) -> Result<Self> {
        let header = read_header_info(bytes).map_err(Error::corrupt)?;
        let written = header.writer_schema().map_err(Error::corrupt)?;
        // The reader takes a file that stops in the middle of a block for a shorter one.
        if !bytes.ends_with(&header.sync()) {
            return Err(Error::corrupt("the manifest is cut short"));
        }
        let reader = ReaderBuilder::new()
            .with_reader_schema(reader_schema(&written, detail)?)
            .with_batch_size(expected.unwrap_or_default().clamp(1024, 1 << 20))
            .build(bytes)
            .map_err(Error::corrupt)?;
        let schema = reader.schema();
        let batches = reader.collect::<Result<Vec<_>, _>>().map_err(Error::corrupt)?;
        let all = concat_batches(&schema, &batches)?;

        let status: Int32Array = required(&all.clone().into(), "status")?;
        let live = neq(&status, &Int32Array::new_scalar(ManifestStatus::Deleted as i32))?;
        let entries = StructArray::from(filter_record_batch(&all, &live)?);
        if expected.is_some_and(|expected| expected != entries.len()) {
            return Err(Error::corrupt(
                "the manifest does not have the files that its list counts",
            ));
        }
        let mut files: StructArray = required(&entries, "data_file")?;
        let inherited = |name| {
            let column = entries.column_by_name(name).and_then(|column| column.as_primitive_opt());
            column.cloned().unwrap_or_else(|| Int64Array::new_null(entries.len()))
        };
        let mut numbers = ["snapshot_id", "sequence_number", "file_sequence_number"].map(inherited);
        // Only a buffer that nothing else holds can shrink.
        drop((entries, all, batches));
        files.shrink_to_fit();
        numbers.iter_mut().for_each(Int64Array::shrink_to_fit);
        let [snapshot_ids, sequences, file_sequences] = numbers;
        if files.column_by_name("key_metadata").is_some_and(|keys| keys.null_count() < keys.len()) {
            return Err(encrypted());
        }
        let row_counts: Int64Array = required(&files, "record_count")?;
        let own_ids = files.column_by_name("first_row_id");
        let row_id_offsets = (0..files.len()).scan(0_i64, |next, row| {
            let has_own = own_ids.is_some_and(|ids| ids.is_valid(row));
            let rows = if has_own { 0 } else { row_counts.value(row) };
            Some(std::mem::replace(next, next.saturating_add(rows)))
        });
        Ok(Self {
            snapshot_ids,
            sequences,
            file_sequences,
            row_id_offsets: row_id_offsets.collect(),
            paths: required(&files, "file_path")?,
            formats: required(&files, "file_format")?,
            row_counts,
            sizes: required(&files, "file_size_in_bytes")?,
            files,
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.files.len()
    }

    /// Each file's value of the partition field at `position` in the manifest's spec.
    pub(super) fn partition_values(&self, position: usize, as_type: &DataType) -> Result<ArrayRef> {
        let partition = self.files.column_by_name("partition").and_then(|p| p.as_struct_opt());
        let values = partition.and_then(|partition| partition.columns().get(position));
        let values = values.ok_or_else(|| Error::corrupt("a manifest lacks a partition field"))?;
        Ok(arrow::compute::cast(values, as_type)?)
    }

    pub(super) fn number(&self, field: &str, row: usize) -> Option<i64> {
        integer(self.files.column_by_name(field)?, row)
    }

    /// One file's list of integers, such as `equality_ids`.
    pub(crate) fn numbers(&self, field: &str, row: usize) -> Vec<i64> {
        let items = self.list(field, row);
        items
            .iter()
            .flat_map(|items| (0..items.len()).filter_map(|at| integer(items, at)))
            .collect()
    }

    pub(crate) fn referenced_data_file(&self, row: usize) -> Option<&str> {
        let paths = self.files.column_by_name("referenced_data_file")?.as_string_opt::<i32>()?;
        paths.is_valid(row).then(|| paths.value(row))
    }

    /// One file's entry of `lower_bounds` or `upper_bounds`, as it is stored.
    pub(crate) fn stored_bound(&self, map: &str, field_id: i32, row: usize) -> Option<&[u8]> {
        let rows = [row];
        let (values, mut positions) = self.lookup(map, field_id, &rows)?;
        Some(values.as_binary_opt::<i32>()?.value(positions.next()??))
    }

    pub(super) fn metrics(&self, row: usize) -> Metrics {
        let bytes = |values: &ArrayRef, at| Some(values.as_binary_opt::<i32>()?.value(at).to_vec());
        Metrics {
            column_sizes: self.pairs("column_sizes", row, integer),
            value_counts: self.pairs("value_counts", row, integer),
            null_value_counts: self.pairs("null_value_counts", row, integer),
            nan_value_counts: self.pairs("nan_value_counts", row, integer),
            lower_bounds: self.pairs("lower_bounds", row, bytes),
            upper_bounds: self.pairs("upper_bounds", row, bytes),
        }
    }

    fn pairs<T>(
        &self,
        map: &str,
        row: usize,
        value: fn(&ArrayRef, usize) -> Option<T>,
    ) -> Vec<(i32, T)> {
        let pairs = self.list(map, row);
        let Some([keys, values]) = pairs.as_ref().and_then(|p| Some(p.as_struct_opt()?.columns()))
        else {
            return Vec::new();
        };
        let pair = |at| Some((integer(keys, at)? as i32, value(values, at)?));
        (0..keys.len()).filter_map(pair).collect()
    }

    fn list(&self, field: &str, row: usize) -> Option<ArrayRef> {
        let lists: &ListArray = self.files.column_by_name(field)?.as_list_opt()?;
        lists.is_valid(row).then(|| lists.value(row))
    }

    /// For the files at `rows`, one field's entry of a map of counts, such as `null_value_counts`.
    pub(crate) fn counts(&self, map: &str, field_id: i32, rows: &[usize]) -> Int64Array {
        let found = self.lookup(map, field_id, rows).and_then(|(values, positions)| {
            let values = values.as_primitive_opt::<Int64Type>()?;
            Some(positions.map(|at| Some(values.value(at?))).collect())
        });
        found.unwrap_or_else(|| Int64Array::new_null(rows.len()))
    }

    /// For the files at `rows`, one field's entry of `lower_bounds` or `upper_bounds`.
    pub(crate) fn bounds(
        &self,
        map: &str,
        field_id: i32,
        primitive: &PrimitiveType,
        rows: &[usize],
    ) -> Result<ArrayRef> {
        let found = self.lookup(map, field_id, rows).and_then(|(values, positions)| {
            let values = values.as_binary_opt::<i32>()?;
            Some(decode(positions.map(|at| Some(values.value(at?))), primitive))
        });
        found.unwrap_or_else(|| decode(rows.iter().map(|_| None), primitive))
    }

    /// The values of a map keyed by field id, and where each row's value for `key` is among them.
    fn lookup<'a: 'r, 'r>(
        &'a self,
        map: &str,
        key: i32,
        rows: &'r [usize],
    ) -> Option<(&'a ArrayRef, impl Iterator<Item = Option<usize>> + use<'a, 'r>)> {
        let maps: &ListArray = self.files.column_by_name(map)?.as_list_opt()?;
        let pairs = maps.values().as_struct_opt()?;
        let keys = pairs.column_by_name("key")?.as_primitive_opt::<Int32Type>()?.values();
        let offsets = maps.value_offsets();
        // Files mostly list their columns in one order.
        let mut likely = 0;
        let positions = rows.iter().map(move |&row| {
            let start = offsets[row] as usize;
            let keys = &keys[start..offsets[row + 1] as usize];
            if keys.get(likely) != Some(&key) {
                likely = keys.iter().position(|&other| other == key)?;
            }
            Some(start + likely)
        });
        Some((pairs.column_by_name("value")?, positions))
    }
}

/// Writers differ on which of these are `int` and which `long`.
fn integer(values: &ArrayRef, at: usize) -> Option<i64> {
    let int = || Some(values.as_primitive_opt::<Int32Type>()?.value(at).into());
    let long = values.as_primitive_opt::<Int64Type>().map(|values| values.value(at));
    long.or_else(int).filter(|_| values.is_valid(at))
}

fn required<T: Array + Clone + 'static>(parent: &StructArray, name: &str) -> Result<T> {
    let column = parent.column_by_name(name).filter(|column| column.null_count() == 0);
    let column = column.and_then(|column| column.as_any().downcast_ref::<T>());
    column.cloned().ok_or_else(|| Error::corrupt(format!("the manifest has no valid `{name}`")))
}

/// The manifest's own schema, less what is not needed. That includes the `partition` of an
/// unpartitioned table, as `arrow-avro` fails on a record with no fields.
fn reader_schema(written: &AvroSchema, detail: Detail) -> Result<AvroSchema> {
    let mut schema: Value = serde_json::from_str(&written.json_string).map_err(Error::corrupt)?;
    let entry_fields = schema.get_mut("fields").and_then(Value::as_array_mut);
    let data_file = entry_fields.into_iter().flatten().find(|field| field["name"] == "data_file");
    let fields = data_file.and_then(|field| field.pointer_mut("/type/fields")?.as_array_mut());
    fields.ok_or_else(|| Error::corrupt("not an Iceberg manifest"))?.retain(|field| {
        let is_empty = field["type"]["fields"].as_array().is_some_and(Vec::is_empty);
        let is_unread = UNREAD_FIELDS.iter().any(|name| field["name"] == *name);
        !is_empty && (detail == Detail::Full || !is_unread)
    });
    Ok(AvroSchema::new(schema.to_string()))
}
