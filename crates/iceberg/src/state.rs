//! A table at one moment: its metadata file, read and written.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Read;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::TableUpdate;
use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, NestedFieldRef, PartitionSpecRef, SchemaRef, Snapshot,
    SnapshotReference, SnapshotRetention, TableMetadata,
};
use lakeway_core::{Error, Result, ResultExt, io};
use lakeway_formats::FileCache;
use lakeway_storage::{FileInfo, Location, Storage, Uncommitted};
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use crate::error::invalid;

const CACHE_BYTES: u64 = 128 << 20;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Branches and tags, by name.
pub(crate) type Refs = BTreeMap<String, SnapshotReference>;

#[derive(Clone)]
struct Parsed {
    metadata: Arc<TableMetadata>,
    refs: Arc<Refs>,
    json_length: usize,
}

static METADATA: LazyLock<FileCache<Parsed>> =
    LazyLock::new(|| FileCache::new(CACHE_BYTES, |parsed| parsed.json_length * 3));

#[derive(Clone)]
pub(crate) struct TableState {
    pub(crate) metadata: Arc<TableMetadata>,
    /// `TableMetadata` does not list its own, and in format version 1 it loses them.
    pub(crate) refs: Arc<Refs>,
    /// As the backend spells it. `None` for a table that is not created yet.
    pub(crate) metadata_file: Option<String>,
    pub(crate) storage: Arc<Storage>,
}

impl TableState {
    pub(crate) async fn read(storage: &Arc<Storage>, metadata_file: &str) -> Result<Self> {
        let location = Location::parse(metadata_file)?;
        let load = async {
            let bytes = storage.read(&location).await?;
            let parsed = io::run_blocking(move || parse(&bytes)).await.context(|| &location)?;
            // Each holds all of the history, so keeping them would cost its square.
            let earlier = parsed.metadata.metadata_log().iter();
            for file in earlier.flat_map(|entry| Location::parse(&entry.metadata_file)) {
                if file != location {
                    METADATA.forget(storage, immutable(file, 0)).await;
                }
            }
            Ok(parsed)
        };
        // A name like `v3.metadata.json` comes back when a table is dropped and made again.
        let Parsed { metadata, refs, .. } = if location.name().len() > Hyphenated::LENGTH {
            Parsed::clone(&*METADATA.get(storage, &immutable(location.clone(), 0), load).await?)
        } else {
            load.await?
        };
        let metadata_file = Some(metadata_file.to_owned());
        Ok(Self { metadata, refs, metadata_file, storage: Arc::clone(storage) })
    }

    /// The table that a server has sent.
    pub(crate) fn from_json(
        json: &[u8],
        metadata_file: Option<String>,
        storage: Arc<Storage>,
    ) -> Result<Self> {
        let Parsed { metadata, refs, .. } = parse(json)?;
        Ok(Self { metadata, refs, metadata_file, storage })
    }

    /// A table that is not created yet.
    pub(crate) fn staged(metadata: TableMetadata, storage: &Arc<Storage>) -> Self {
        let (metadata, storage) = (Arc::new(metadata), Arc::clone(storage));
        Self { metadata, refs: Arc::default(), metadata_file: None, storage }
    }

    /// The table after `updates`, which is in no file yet.
    pub(crate) fn updated(&self, updates: Vec<TableUpdate>) -> Result<Self> {
        let mut refs = Refs::clone(&self.refs);
        let mut builder =
            TableMetadata::clone(&self.metadata).into_builder(self.metadata_file.clone());
        for update in updates {
            match &update {
                TableUpdate::SetSnapshotRef { ref_name, reference } => {
                    refs.insert(ref_name.clone(), reference.clone());
                }
                TableUpdate::RemoveSnapshotRef { ref_name } => drop(refs.remove(ref_name)),
                _ => {}
            }
            builder = update.apply(builder).map_err(invalid)?;
        }
        let metadata = builder.build().map_err(invalid)?.metadata;
        refs.retain(|_, reference| metadata.snapshot_by_id(reference.snapshot_id).is_some());
        Ok(Self { refs: Arc::new(refs), ..Self::staged(metadata, &self.storage) })
    }

    /// The content of the table's metadata file.
    pub(crate) fn to_json(&self) -> Result<Vec<u8>> {
        let json = || {
            if self.metadata.format_version() != FormatVersion::V1 {
                return serde_json::to_vec(&self.metadata);
            }
            let mut json = serde_json::to_value(&self.metadata)?;
            json["refs"] = serde_json::to_value(&self.refs)?;
            serde_json::to_vec(&json)
        };
        json().map_err(Error::failed)
    }

    /// Writes the table after `updates` as the next metadata file, which no catalog points to yet.
    pub(crate) async fn write_next(
        &self,
        updates: Vec<TableUpdate>,
        uncommitted: &Uncommitted,
    ) -> Result<Self> {
        let version = self.metadata_file.as_deref().map_or(0, next_version);
        let mut next = self.updated(updates)?;
        let (suffix, content) = next.encode().await?;
        let name = format!("{version:05}-{}{suffix}", Uuid::new_v4());
        next.metadata_file = Some(next.write_metadata(&name, content, uncommitted).await?);
        Ok(next)
    }

    /// How the name of the table's metadata file ends, and its bytes.
    pub(crate) async fn encode(&self) -> Result<(&'static str, Bytes)> {
        let json = Bytes::from(self.to_json()?);
        let codec = self.text("write.metadata.compression-codec");
        Ok(if codec.is_some_and(|codec| codec.eq_ignore_ascii_case("gzip")) {
            let chunks = stream::iter([Ok(json)]).boxed();
            let chunks = FileCompressionType::GZIP.convert_to_compress_stream(chunks)?;
            (".gz.metadata.json", chunks.try_collect::<Vec<_>>().await?.concat().into())
        } else {
            (".metadata.json", json)
        })
    }

    /// Where a file called `name` goes among the table's metadata.
    pub(crate) fn metadata_location(&self, name: &str) -> Result<Location> {
        self.folder(&["write.metadata.path"], "metadata")?.join(name)
    }

    /// Writes a file among the table's metadata, and returns its location.
    pub(crate) async fn write_metadata(
        &self,
        name: &str,
        content: Bytes,
        uncommitted: &Uncommitted,
    ) -> Result<String> {
        let location = self.metadata_location(name)?;
        uncommitted.add(location.clone());
        self.storage.write(&location, content).await?;
        Ok(location.to_string())
    }

    pub(crate) fn spec(&self, spec_id: i32) -> Result<&PartitionSpecRef> {
        let missing = || Error::corrupt(format!("it has no partition spec {spec_id}"));
        self.metadata.partition_spec_by_id(spec_id).ok_or_else(missing)
    }

    /// A field, and the current schema if that has it, or else the last one that did.
    pub(crate) fn schema_with(&self, field_id: i32) -> Option<(&SchemaRef, &NestedFieldRef)> {
        let current = self.metadata.current_schema_id();
        let schemas = self.metadata.schemas_iter();
        let found = schemas.filter_map(|schema| Some((schema, schema.field_by_id(field_id)?)));
        found.max_by_key(|(schema, _)| (schema.schema_id() == current, schema.schema_id()))
    }

    /// The snapshot that a branch or a tag names.
    pub(crate) fn head(&self, name: &str) -> Option<&Snapshot> {
        self.snapshot(self.refs.get(name)?.snapshot_id)
    }

    pub(crate) fn snapshot(&self, id: i64) -> Option<&Snapshot> {
        self.metadata.snapshot_by_id(id).map(Arc::as_ref)
    }

    /// `snapshot`, then its parent, and so on as far as they are kept.
    pub(crate) fn ancestors<'a>(
        &'a self,
        snapshot: Option<&'a Snapshot>,
    ) -> impl Iterator<Item = &'a Snapshot> {
        let line =
            std::iter::successors(snapshot, |child| self.snapshot(child.parent_snapshot_id()?));
        line.take(self.metadata.snapshots().len())
    }

    pub(crate) fn data_folder(&self) -> Result<Location> {
        self.folder(&["write.data.path", "write.folder-storage.path"], "data")
    }

    fn folder(&self, keys: &[&str], default: &str) -> Result<Location> {
        match keys.iter().find_map(|key| self.text(key)) {
            Some(path) => Location::parse(path),
            None => Location::parse(self.metadata.location())?.join(default),
        }
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.metadata.properties().get(key).map(|value| value.trim())
    }

    /// A table property as a number or a boolean.
    pub(crate) fn property<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        let parse = |value: &str| {
            let parsed = value.to_ascii_lowercase().parse();
            parsed
                .map_err(|error| Error::invalid(format!("property `{key}` is `{value}`: {error}")))
        };
        self.text(key).map(parse).transpose()
    }
}

/// Leaves the metadata out: it is large, and its properties can hold secrets.
impl std::fmt::Debug for TableState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("TableState").field(&self.metadata_file).finish()
    }
}

/// Iceberg never writes two files under one name.
pub(crate) fn immutable(location: Location, size: u64) -> FileInfo {
    FileInfo { location, size, version: None }
}

/// The JSON in a metadata file.
pub(crate) fn unzip(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    if !bytes.starts_with(&GZIP_MAGIC) {
        return Ok(bytes.into());
    }
    let mut json = Vec::new();
    flate2::read::MultiGzDecoder::new(bytes).read_to_end(&mut json).map_err(Error::corrupt)?;
    Ok(json.into())
}

fn parse(bytes: &[u8]) -> Result<Parsed> {
    let json = &*unzip(bytes)?;
    let unreadable =
        |error| Error::corrupt(format!("not Iceberg metadata that can be read: {error}"));
    let metadata: TableMetadata = serde_json::from_slice(json)
        .or_else(|_| with_sequence_numbers(json))
        .map_err(|error| unknown_feature(json).unwrap_or_else(|| unreadable(error)))?;
    let mut refs =
        serde_json::from_slice::<OnlyRefs>(json).map_err(unreadable)?.refs.unwrap_or_default();
    if let Some(current) = metadata.current_snapshot_id() {
        let main = || SnapshotReference::new(current, SnapshotRetention::branch(None, None, None));
        refs.entry(MAIN_BRANCH.to_owned()).or_insert_with(main);
    }
    Ok(Parsed { metadata: Arc::new(metadata), refs: Arc::new(refs), json_length: json.len() })
}

/// Java leaves out a sequence number of 0, as a table upgraded from version 1 has, and `iceberg`
/// requires one in version 3.
fn with_sequence_numbers(json: &[u8]) -> serde_json::Result<TableMetadata> {
    let mut metadata: Value = serde_json::from_slice(json)?;
    let snapshots = metadata.get_mut("snapshots").and_then(Value::as_array_mut);
    for snapshot in snapshots.into_iter().flatten().filter_map(Value::as_object_mut) {
        snapshot.entry("sequence-number").or_insert(0.into());
    }
    TableMetadata::deserialize(metadata)
}

/// Names the feature that keeps metadata from being parsed, if it is one of those known.
fn unknown_feature(json: &[u8]) -> Option<Error> {
    fn find(value: &Value) -> Option<String> {
        let Value::Object(fields) = value else { return value.as_array()?.iter().find_map(find) };
        let types = ["type", "element", "key", "value"].map(|key| fields.get(key)?.as_str());
        let is_new = |name: &&str| {
            ["geometry", "geography", "unknown"].iter().any(|new| name.starts_with(new))
        };
        match types.into_iter().flatten().find(is_new) {
            Some(name) => Some(format!("the type `{name}`")),
            None if fields.contains_key("source-ids") => {
                Some("a transform of several columns".into())
            }
            None => fields.values().find_map(find),
        }
    }
    let metadata: Value = serde_json::from_slice(json).ok()?;
    let version = metadata["format-version"].as_u64().filter(|version| *version > 3);
    let feature =
        version.map(|version| format!("format version {version}")).or_else(|| find(&metadata))?;
    Some(Error::unsupported(format!("{feature} is not supported")))
}

#[derive(Deserialize)]
struct OnlyRefs {
    refs: Option<Refs>,
}

pub(crate) fn next_version(metadata_file: &str) -> u64 {
    let name = metadata_file.rsplit('/').next().unwrap_or_default();
    let version = name.split_once('-').and_then(|(digits, _)| digits.parse::<u32>().ok());
    version.map_or(0, |version| u64::from(version) + 1)
}
