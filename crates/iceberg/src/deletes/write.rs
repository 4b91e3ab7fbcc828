//! Writing position deletes: a Parquet file for each data file in format version 2, and deletion
//! vectors in version 3.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::parquet::arrow::{ArrowWriter, PARQUET_FIELD_ID_META_KEY};
use datafusion::parquet::basic::{Compression, ZstdLevel};
use datafusion::parquet::file::properties::WriterProperties;
use iceberg::spec::{DataContentType, DataFileFormat, FormatVersion};
use itertools::Itertools;
use lakeway_core::{Error, Result, io};
use lakeway_storage::{Location, Uncommitted};
use roaring::RoaringTreemap;
use uuid::Uuid;

use super::positions::{PATH_ID, POSITION_ID};
use super::vector::Puffin;
use crate::manifest::{ContentFile, LiveFile, concurrently};
use crate::state::TableState;

const ROWS_PER_BATCH: usize = 8192;

/// Every position that is deleted from one data file.
pub(crate) struct DeletedPositions {
    pub(crate) data: LiveFile,
    pub(crate) positions: RoaringTreemap,
}

pub(crate) async fn write_deletes(
    state: &TableState,
    deleted: Vec<DeletedPositions>,
    written: &Uncommitted,
) -> Result<Vec<ContentFile>> {
    if state.metadata.format_version() < FormatVersion::V3 || deleted.is_empty() {
        return concurrently(deleted.into_iter().map(|d| write_rows(state, d, written)).collect())
            .await;
    }
    let (location, mut puffin, mut files) =
        (new_location(state, "puffin")?, Puffin::new(), Vec::new());
    for deleted in &deleted {
        let (offset, length) = puffin.add(deleted.data.path(), &deleted.positions)?;
        files.push(ContentFile {
            format: DataFileFormat::Puffin,
            content_offset: Some(offset),
            content_size: Some(length),
            ..describe(deleted, &location)?
        });
    }
    let size = store(state, location, puffin.finish(), written).await?;
    Ok(files.into_iter().map(|file| ContentFile { size, ..file }).collect())
}

async fn write_rows(
    state: &TableState,
    deleted: DeletedPositions,
    written: &Uncommitted,
) -> Result<ContentFile> {
    let location = new_location(state, "parquet")?;
    let mut file = describe(&deleted, &location)?;
    // Readers from before `referenced_data_file` find the data file by these.
    file.metrics.lower_bounds.push((PATH_ID, deleted.data.path().into()));
    file.metrics.upper_bounds.clone_from(&file.metrics.lower_bounds);
    let content = io::run_blocking(move || encode(&deleted)).await?;
    file.size = store(state, location, content, written).await?;
    Ok(file)
}

fn encode(deleted: &DeletedPositions) -> Result<Vec<u8>> {
    let field = |id: i32, name, data_type| {
        let metadata = [(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())];
        Field::new(name, data_type, false).with_metadata(metadata)
    };
    let fields =
        [field(PATH_ID, "file_path", DataType::Utf8), field(POSITION_ID, "pos", DataType::Int64)];
    let schema = Arc::new(Schema::new(fields.to_vec()));
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_column_dictionary_enabled("pos".into(), false)
        .set_statistics_truncate_length(None);
    let mut writer =
        ArrowWriter::try_new(Vec::new(), Arc::clone(&schema), Some(properties.build()))
            .map_err(Error::failed)?;
    for chunk in &deleted.positions.iter().chunks(ROWS_PER_BATCH) {
        let positions: ArrayRef =
            Arc::new(Int64Array::from_iter_values(chunk.map(u64::cast_signed)));
        let paths = ScalarValue::from(deleted.data.path()).to_array_of_size(positions.len())?;
        let batch = RecordBatch::try_new(Arc::clone(&schema), vec![paths, positions])?;
        writer.write(&batch).map_err(Error::failed)?;
    }
    writer.into_inner().map_err(Error::failed)
}

fn describe(deleted: &DeletedPositions, location: &Location) -> Result<ContentFile> {
    Ok(ContentFile {
        content: DataContentType::PositionDeletes,
        referenced_data_file: Some(deleted.data.path().to_owned()),
        ..ContentFile::new(
            location.to_string(),
            deleted.data.partition()?,
            deleted.positions.len(),
            0,
        )
    })
}

fn new_location(state: &TableState, extension: &str) -> Result<Location> {
    state.data_folder()?.join(&format!("{}-deletes.{extension}", Uuid::new_v4()))
}

async fn store(
    state: &TableState,
    location: Location,
    content: Vec<u8>,
    written: &Uncommitted,
) -> Result<i64> {
    let size = content.len() as i64;
    written.add(location.clone());
    state.storage.write(&location, content).await.map(|()| size)
}
