//! Manifest lists, and manifests decoded into columns. Both are cached.

use std::sync::{Arc, LazyLock};

use arrow::array::{
    Array, ArrayRef, AsArray, Int32Array, Int64Array, ListArray, StringArray, StructArray,
};
use arrow::compute::kernels::cmp::neq;
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::datatypes::{DataType, Int32Type, Int64Type};
use arrow_avro::reader::{ReaderBuilder, read_header_info};
use arrow_avro::schema::AvroSchema;
use iceberg::spec::{ManifestFile, ManifestList, ManifestStatus, PrimitiveType, Snapshot};
use lakeway_core::{Error, Result, ResultExt, io};
use lakeway_formats::FileCache;
use lakeway_storage::{Location, Storage};
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::error::corrupt;
use crate::state::{TableState, immutable};
use crate::values::decode;

const LIST_CACHE_BYTES: u64 = 64 << 20;
const MANIFEST_CACHE_BYTES: u64 = 512 << 20;

/// About what one entry of a manifest list takes in memory.
const LIST_ENTRY_BYTES: usize = 512;

/// How many manifests are fetched at once.
pub(crate) const CONCURRENT_READS: usize = 32;

/// Fields of `data_file` that no scan needs.
const UNREAD_FIELDS: [&str; 3] = ["column_sizes", "value_counts", "split_offsets"];

static LISTS: LazyLock<FileCache<Vec<ManifestFile>>> =
    LazyLock::new(|| FileCache::new(LIST_CACHE_BYTES, |list| (list.len() + 1) * LIST_ENTRY_BYTES));

static MANIFESTS: LazyLock<FileCache<Manifest>> = LazyLock::new(|| {
    FileCache::new(MANIFEST_CACHE_BYTES, |manifest| manifest.files.get_array_memory_size())
});

static DECODERS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(io::cores()));

/// The manifests of `snapshot`.
pub(crate) async fn manifest_list(
    state: &TableState,
    snapshot: &Snapshot,
) -> Result<Arc<Vec<ManifestFile>>> {
    if snapshot.encryption_key_id().is_some() {
        return Err(encrypted());
    }
    let file = immutable(Location::parse(snapshot.manifest_list())?, 0);
    let version = state.metadata.format_version();
    let load = async {
        let bytes = state.storage.read(&file.location).await?;
        let parse = move || ManifestList::parse_with_version(&bytes, version).map_err(corrupt);
        let list = io::run_blocking(parse).await.context(|| &file.location)?;
        Ok(list.consume_entries().into_iter().collect())
    };
    LISTS.get(&state.storage, &file, load).await
}

/// Whether a manifest may list files that are still part of the table.
pub(crate) fn has_live_files(manifest: &ManifestFile) -> bool {
    manifest.has_added_files() || manifest.has_existing_files()
}

fn encrypted() -> Error {
    Error::unsupported("encrypted tables are not supported")
}

/// The live entries of one manifest, a row for each file.
#[derive(Debug)]
pub(crate) struct Manifest {
    /// The entries' `data_file`, which the typed fields share their memory with.
    files: StructArray,
    pub(crate) paths: StringArray,
    pub(crate) formats: StringArray,
    pub(crate) row_counts: Int64Array,
    pub(crate) sizes: Int64Array,
}

impl Manifest {
    pub(crate) async fn read(storage: &Storage, listed: &ManifestFile) -> Result<Arc<Self>> {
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
            io::run_blocking(move || Self::decode(&bytes, expected))
                .await
                .context(|| &file.location)
        };
        MANIFESTS.get(storage, &file, load).await
    }

    fn decode(bytes: &[u8], expected: Option<usize>) -> Result<Self> {
        let header = read_header_info(bytes).map_err(Error::corrupt)?;
        let written = header.writer_schema().map_err(Error::corrupt)?;
        // The reader takes a file that stops in the middle of a block for a shorter one.
        if !bytes.ends_with(&header.sync()) {
            return Err(Error::corrupt("the manifest is cut short"));
        }
        let reader = ReaderBuilder::new()
            .with_reader_schema(reader_schema(&written)?)
            .with_batch_size(expected.unwrap_or_default().clamp(1024, 1 << 20))
            .build(bytes)
            .map_err(Error::corrupt)?;
        let schema = reader.schema();
        let batches = reader.collect::<Result<Vec<_>, _>>().map_err(Error::corrupt)?;
        let entries = concat_batches(&schema, &batches)?;

        let status: Int32Array = required(&entries.clone().into(), "status")?;
        let live = neq(&status, &Int32Array::new_scalar(ManifestStatus::Deleted as i32))?;
        let entries = StructArray::from(filter_record_batch(&entries, &live)?);
        if expected.is_some_and(|expected| expected != entries.len()) {
            return Err(Error::corrupt(
                "the manifest does not have the files that its list counts",
            ));
        }
        let mut files: StructArray = required(&entries, "data_file")?;
        drop((entries, batches));
        files.shrink_to_fit();
        if files.column_by_name("key_metadata").is_some_and(|keys| keys.null_count() < keys.len()) {
            return Err(encrypted());
        }
        Ok(Self {
            paths: required(&files, "file_path")?,
            formats: required(&files, "file_format")?,
            row_counts: required(&files, "record_count")?,
            sizes: required(&files, "file_size_in_bytes")?,
            files,
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.files.len()
    }

    /// Each file's value of the partition field at `position` in the manifest's spec.
    pub(crate) fn partition_values(&self, position: usize, as_type: &DataType) -> Result<ArrayRef> {
        let partition = self.files.column_by_name("partition").and_then(|p| p.as_struct_opt());
        let values = partition.and_then(|partition| partition.columns().get(position));
        let values = values.ok_or_else(|| Error::corrupt("a manifest lacks a partition field"))?;
        Ok(arrow::compute::cast(values, as_type)?)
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
    fn lookup<'a>(
        &'a self,
        map: &str,
        key: i32,
        rows: &'a [usize],
    ) -> Option<(&'a ArrayRef, impl Iterator<Item = Option<usize>> + use<'a>)> {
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

fn required<T: Array + Clone + 'static>(parent: &StructArray, name: &str) -> Result<T> {
    let column = parent.column_by_name(name).filter(|column| column.null_count() == 0);
    let column = column.and_then(|column| column.as_any().downcast_ref::<T>());
    column.cloned().ok_or_else(|| Error::corrupt(format!("the manifest has no valid `{name}`")))
}

/// The manifest's own schema, less what is not needed. That includes the `partition` of an
/// unpartitioned table, as `arrow-avro` fails on a record with no fields.
fn reader_schema(written: &AvroSchema) -> Result<AvroSchema> {
    let mut schema: Value = serde_json::from_str(&written.json_string).map_err(Error::corrupt)?;
    let entry_fields = schema.get_mut("fields").and_then(Value::as_array_mut);
    let data_file = entry_fields.into_iter().flatten().find(|field| field["name"] == "data_file");
    let fields = data_file.and_then(|field| field.pointer_mut("/type/fields")?.as_array_mut());
    fields.ok_or_else(|| Error::corrupt("not an Iceberg manifest"))?.retain(|field| {
        let is_empty = field["type"]["fields"].as_array().is_some_and(Vec::is_empty);
        !is_empty && !UNREAD_FIELDS.iter().any(|name| field["name"] == *name)
    });
    Ok(AvroSchema::new(schema.to_string()))
}
