//! A scan of a Hive or an Iceberg table. DataFusion's own codec would leave out its deletes, and how
//! its columns are found.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::common::config::TableParquetOptions;
use datafusion::datasource::listing::FileRange;
use datafusion::datasource::physical_plan::{
    FileGroup, FileScanConfig, FileScanConfigBuilder, FileSource,
};
use datafusion::datasource::source::DataSource;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::projection::{ProjectionExpr, ProjectionExprs};
use lakeway_core::{Error, Result, portable};
use lakeway_formats::{
    Clock, FieldMatch, FileFormat, LakeSource, ScanFile, file_group, position_field,
};
use lakeway_iceberg::DeleteList;
use lakeway_storage::{FileInfo, Storage};
use serde::{Deserialize, Serialize};

use super::parcel;
use crate::plan::{Codec, Shipment, cannot_send};

/// What all files of a scan share.
#[derive(Serialize, Deserialize)]
pub(crate) struct FileScan {
    table: String,
    #[serde(with = "portable")]
    schema: SchemaRef,
    has_positions: bool,
    matches: Vec<FieldMatch>,
    #[serde(with = "portable")]
    options: TableParquetOptions,
    #[serde(with = "portable")]
    projection: Vec<(String, Box<[u8]>)>,
    #[serde(with = "portable")]
    filter: Option<Box<[u8]>>,
    limit: Option<usize>,
}

/// The files of one partition.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct FileList {
    files: Vec<Entry>,
    deletes: DeleteList,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    file: FileInfo,
    range: Option<(i64, i64)>,
    format: FileFormat,
    /// A place in [`FileList::deletes`].
    deletes: Option<usize>,
    #[serde(with = "portable")]
    constants: Vec<(usize, ScalarValue)>,
    #[serde(with = "portable")]
    clock: Clock,
}

impl FileScan {
    /// With a [`FileList`] for each partition.
    pub(super) fn of(
        shipment: &Shipment,
        config: &FileScanConfig,
        source: &LakeSource,
    ) -> Result<(Self, Vec<RecordBatch>)> {
        if !config.output_ordering.is_empty() {
            return Err(cannot_send("a scan in sorted order"));
        }
        let encode = |expr: &_| shipment.codec.encode_expr(expr);
        let columns = source.projection().into_iter().flat_map(ProjectionExprs::iter);
        let projection = columns.map(|column| Ok((column.alias.clone(), encode(&column.expr)?)));
        let scan = Self {
            table: source.table().to_owned(),
            schema: Arc::clone(source.table_schema().file_schema()),
            has_positions: !source.table_schema().virtual_columns().is_empty(),
            matches: source.matches().to_vec(),
            options: source.options().clone(),
            projection: projection.collect::<Result<_>>()?,
            filter: source.filter().as_ref().map(encode).transpose()?,
            limit: config.limit,
        };
        let lists = match shipment.codec.is_rehearsal() {
            true => vec![parcel(&())?; config.file_groups.len()],
            false => config.file_groups.iter().map(FileList::parcel).collect::<Result<_>>()?,
        };
        Ok((scan, lists))
    }

    pub(super) fn read(
        &self,
        list: FileList,
        storage: &Arc<Storage>,
        context: &Arc<TaskContext>,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        let positions: Vec<_> = self.has_positions.then(position_field).into_iter().collect();
        let schema =
            TableSchema::builder(Arc::clone(&self.schema)).with_virtual_columns(positions).build();
        let (codec, columns) = (Codec::default(), Arc::clone(schema.table_schema()));
        let decode = |bytes: &[u8]| codec.decode_expr(bytes, &columns, context);
        let (table, matches) = (self.table.clone(), self.matches.clone());
        let mut source =
            LakeSource::new(table, Arc::clone(storage), schema, matches, self.options.clone());
        if let Some(filter) = &self.filter {
            source = source.with_filter(decode(filter)?);
        }
        let projection = (self.projection.iter())
            .map(|(name, expr)| Ok(ProjectionExpr::new(decode(expr)?, name)))
            .collect::<DataFusionResult<Vec<_>>>()?;
        let source = source.try_pushdown_projection(&ProjectionExprs::new(projection))?;
        let source = source.ok_or_else(|| Error::failed("the scan took no projection"))?;
        FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), source)
            .with_file_group(list.open(storage))
            .with_limit(self.limit)
            .build()
            .open(0, Arc::clone(context))
    }
}

impl FileList {
    fn parcel(group: &FileGroup) -> Result<RecordBatch> {
        let mut list = Self::default();
        for entry in group.iter() {
            // Bounds serve only dynamic filters.
            let ScanFile { file, format, deletes, constants, clock, statistics: _ } =
                entry.extension().ok_or_else(|| Error::failed("a scan lost its files' details"))?;
            list.files.push(Entry {
                file: file.clone(),
                range: entry.range.as_ref().map(|range| (range.start, range.end)),
                format: format.clone(),
                deletes: deletes.as_deref().map(|own| list.deletes.push(own)).transpose()?,
                constants: constants.clone(),
                clock: *clock,
            });
        }
        parcel(&list)
    }

    fn open(self, storage: &Arc<Storage>) -> FileGroup {
        let all_deletes = self.deletes.open(storage);
        file_group(self.files.into_iter().map(|entry| {
            let Entry { file, range, format, deletes, constants, clock } = entry;
            let deletes = deletes.map(|place| Arc::clone(&all_deletes[place]));
            let file = ScanFile { file, format, deletes, constants, clock, statistics: None };
            (file, range.map(|(start, end)| FileRange { start, end }))
        }))
    }
}
