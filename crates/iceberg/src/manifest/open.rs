//! A manifest with what it inherits from its list, and its files one by one.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array};
use datafusion::common::ScalarValue;
use iceberg::spec::{
    DataContentType, DataFileFormat, ManifestFile, ManifestStatus, PartitionField, PrimitiveType,
    Transform, Type,
};
use lakeway_core::{Error, Result};
use lakeway_formats::{FileFormat, ScanFile};
use lakeway_storage::{FileInfo, Location};

use super::{ContentFile, Detail, Entry, Manifest, Partition, concurrently, has_live_files};
use crate::error::corrupt;
use crate::schema::arrow_primitive;
use crate::state::{TableState, immutable};

/// The fields of a partition spec, with the types that their values have now.
pub(crate) fn partition_types(
    state: &TableState,
    spec_id: i32,
) -> Result<Vec<(&PartitionField, PrimitiveType)>> {
    let mut types = Vec::new();
    for field in state.spec(spec_id)?.fields() {
        let PartitionField { source_id, transform, name, .. } = field;
        let result = match (state.schema_with(*source_id), transform) {
            (Some((_, source)), _) => transform.result_type(&source.field_type).map_err(corrupt)?,
            (None, Transform::Void) => PrimitiveType::Int.into(),
            (None, _) => return Err(Error::corrupt(format!("partition `{name}` has no column"))),
        };
        match result {
            Type::Primitive(primitive) => types.push((field, primitive)),
            _ => return Err(Error::corrupt(format!("partition `{name}` has a nested type"))),
        }
    }
    Ok(types)
}

#[derive(Debug)]
pub(crate) struct OpenManifest {
    pub(crate) listed: ManifestFile,
    pub(crate) columns: Arc<Manifest>,
    /// The values of each field of its spec.
    pub(crate) partition: Vec<ArrayRef>,
}

impl OpenManifest {
    pub(crate) async fn open(
        state: &TableState,
        listed: &ManifestFile,
        detail: Detail,
    ) -> Result<Arc<Self>> {
        let columns = Manifest::read(&state.storage, listed, detail).await?;
        let types = partition_types(state, listed.partition_spec_id)?;
        let partition = (types.iter().enumerate())
            .map(|(at, (_, primitive))| columns.partition_values(at, &arrow_primitive(primitive)?))
            .collect::<Result<_>>()?;
        Ok(Arc::new(Self { listed: listed.clone(), columns, partition }))
    }

    pub(crate) fn file(self: &Arc<Self>, row: usize) -> LiveFile {
        LiveFile { manifest: Arc::clone(self), row }
    }

    pub(crate) fn files(self: &Arc<Self>) -> impl Iterator<Item = LiveFile> {
        (0..self.columns.len()).map(|row| self.file(row))
    }
}

/// Every file that is live in `manifests`.
pub(crate) async fn all_files(
    state: &TableState,
    manifests: Vec<&ManifestFile>,
    detail: Detail,
) -> Result<Vec<LiveFile>> {
    let live = manifests.into_iter().filter(|listed| has_live_files(listed));
    let reads = live.map(|listed| OpenManifest::open(state, listed, detail)).collect();
    Ok(concurrently(reads).await?.iter().flat_map(OpenManifest::files).collect())
}

/// A data or delete file of some snapshot.
#[derive(Debug, Clone)]
pub(crate) struct LiveFile {
    pub(crate) manifest: Arc<OpenManifest>,
    pub(crate) row: usize,
}

impl LiveFile {
    pub(crate) fn path(&self) -> &str {
        self.columns().paths.value(self.row)
    }

    pub(crate) fn rows(&self) -> i64 {
        self.columns().row_counts.value(self.row)
    }

    pub(crate) fn size(&self) -> u64 {
        self.columns().sizes.value(self.row).unsigned_abs()
    }

    pub(crate) fn content(&self) -> DataContentType {
        match self.number("content") {
            Some(1) => DataContentType::PositionDeletes,
            Some(2) => DataContentType::EqualityDeletes,
            _ => DataContentType::Data,
        }
    }

    pub(crate) fn is_deletion_vector(&self) -> bool {
        self.columns().formats.value(self.row).eq_ignore_ascii_case("puffin")
    }

    /// The snapshot that added it.
    pub(crate) fn snapshot_id(&self) -> i64 {
        self.own(&self.columns().snapshot_ids).unwrap_or(self.manifest.listed.added_snapshot_id)
    }

    /// Its data sequence number, which decides what deletes apply to what data.
    pub(crate) fn sequence(&self) -> i64 {
        self.own(&self.columns().sequences).unwrap_or(self.manifest.listed.sequence_number)
    }

    pub(crate) fn first_row_id(&self) -> Option<i64> {
        let start = self.manifest.listed.first_row_id?.cast_signed();
        self.number("first_row_id").or(Some(start + self.columns().row_id_offsets[self.row]))
    }

    pub(crate) fn partition(&self) -> Result<Partition> {
        let values = self.manifest.partition.iter();
        let values = values.map(|values| ScalarValue::try_from_array(values, self.row));
        let spec_id = self.manifest.listed.partition_spec_id;
        Ok(Partition { spec_id, values: values.collect::<Result<_, _>>()? })
    }

    /// An optional integer field of `data_file`.
    pub(crate) fn number(&self, field: &str) -> Option<i64> {
        self.columns().number(field, self.row)
    }

    pub(crate) fn info(&self) -> Result<FileInfo> {
        Ok(immutable(Location::parse(self.path())?, self.size()))
    }

    /// All of its rows, to read.
    pub(crate) fn scan_file(&self) -> Result<ScanFile> {
        let format = match self.format()? {
            DataFileFormat::Parquet => FileFormat::Parquet,
            DataFileFormat::Orc => FileFormat::Orc,
            DataFileFormat::Avro => FileFormat::Avro,
            DataFileFormat::Puffin => {
                return Err(Error::corrupt(format!("{}: a Puffin file has no rows", self.path())));
            }
        };
        Ok(ScanFile::new(self.info()?, format))
    }

    /// Its entry in a manifest that carries it over. Its own was opened with [`Detail::Full`].
    pub(crate) fn entry(&self) -> Result<Entry> {
        let (columns, row) = (self.columns(), self.row);
        let file = ContentFile {
            content: self.content(),
            format: self.format()?,
            rows: self.rows(),
            metrics: columns.metrics(row),
            split_offsets: columns.numbers("split_offsets", row),
            equality_ids: columns.numbers("equality_ids", row),
            sort_order_id: self.number("sort_order_id"),
            first_row_id: self.first_row_id(),
            referenced_data_file: columns.referenced_data_file(row).map(str::to_owned),
            content_offset: self.number("content_offset"),
            content_size: self.number("content_size_in_bytes"),
            ..ContentFile::new(self.path().to_owned(), self.partition()?, 0, self.size())
        };
        let inherited = self.manifest.listed.sequence_number;
        Ok(Entry {
            status: ManifestStatus::Existing,
            snapshot_id: self.snapshot_id(),
            sequence: Some(self.sequence()),
            file_sequence: self.own(&columns.file_sequences).or(Some(inherited)),
            file,
        })
    }

    pub(crate) fn columns(&self) -> &Manifest {
        &self.manifest.columns
    }

    fn format(&self) -> Result<DataFileFormat> {
        self.columns().formats.value(self.row).parse().map_err(corrupt)
    }

    fn own(&self, values: &Int64Array) -> Option<i64> {
        values.is_valid(self.row).then(|| values.value(self.row))
    }
}
