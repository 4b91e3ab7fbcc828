//! Writing one partition's rows to files, and listing those for the session to commit.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter,
};
use lakeway_core::{Error, Result, portable};
use lakeway_formats::{Commit, Encoding, Layout, Partitioner, Write, WrittenFile, plan_of_streams};
use lakeway_hive::HivePartitioner;
use lakeway_iceberg::SpecPartitioner;
use lakeway_storage::{Location, Storage};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Recipe, contents, parcel, parcel_schema};
use crate::plan::{Plan, Shipment, TaskExec, cannot_send};

#[derive(Serialize, Deserialize)]
pub(crate) struct FileWrite {
    table: String,
    #[serde(with = "portable")]
    schema: SchemaRef,
    stored_columns: Vec<usize>,
    partitioner: AnyPartitioner,
    encoding: Encoding,
    target_file_size: u64,
}

#[derive(Serialize, Deserialize)]
enum AnyPartitioner {
    Hive(HivePartitioner),
    Iceberg(SpecPartitioner),
}

#[derive(Serialize, Deserialize)]
struct Entry {
    location: Location,
    size: u64,
    rows: u64,
    #[serde(with = "portable")]
    partition: Vec<ScalarValue>,
    #[serde(with = "portable")]
    footer: Option<Box<[u8]>>,
    nan_counts: Vec<u64>,
}

/// Executors do not have an application's own providers.
pub(crate) fn can_write(write: &Write) -> bool {
    let partitioner: &dyn Any = &*write.layout.partitioner;
    partitioner.is::<HivePartitioner>() || partitioner.is::<SpecPartitioner>()
}

/// A plan that writes `rows`, and gives what [`written_files`] reads.
pub(crate) fn write(shipment: &mut Shipment, write: &Write, rows: Plan) -> Result<Plan> {
    let Layout { schema, stored_columns, partitioner, encoding, target_file_size } = &write.layout;
    let partitioner: &dyn Any = &**partitioner;
    let hive = partitioner.downcast_ref().map(HivePartitioner::lend).map(AnyPartitioner::Hive);
    let partitioner =
        hive.or_else(|| partitioner.downcast_ref().cloned().map(AnyPartitioner::Iceberg));
    let files = FileWrite {
        table: write.table.clone(),
        schema: Arc::clone(schema),
        stored_columns: stored_columns.clone(),
        partitioner: partitioner.ok_or_else(|| cannot_send("this provider's write"))?,
        encoding: encoding.clone(),
        target_file_size: *target_file_size,
    };
    let recipe = Recipe::Write(shipment.claim(write.storage.properties()), Box::new(files));
    TaskExec::following(&recipe, format!("write {}", write.table), parcel_schema(), rows)
}

pub(crate) fn written_files(batch: &RecordBatch) -> Result<Vec<WrittenFile>> {
    let file = |Entry { location, size, rows, partition, footer, nan_counts }| {
        let footer = footer.map(decode_footer).transpose()?;
        Ok(WrittenFile { location, size, rows, partition, footer, nan_counts })
    };
    contents::<Vec<Entry>>(batch)?.into_iter().flatten().map(file).collect()
}

impl FileWrite {
    pub(super) async fn run(
        self,
        storage: Arc<Storage>,
        rows: SendableRecordBatchStream,
        context: Arc<TaskContext>,
    ) -> Result<RecordBatch> {
        let Self { table, schema, stored_columns, partitioner, encoding, target_file_size } = self;
        let partitioner: Arc<dyn Partitioner> = match partitioner {
            AnyPartitioner::Hive(partitioner) => Arc::new(partitioner),
            AnyPartitioner::Iceberg(partitioner) => Arc::new(partitioner),
        };
        let layout = Layout { schema, stored_columns, partitioner, encoding, target_file_size };
        let listing = Arc::new(Listing::default());
        let write = Write { table, storage, layout, commit: Arc::clone(&listing) as _ };
        Arc::new(write).run(plan_of_streams(rows.schema(), vec![rows])?, context).await?;
        listing.0.lock().take().ok_or_else(|| Error::failed("a write listed no files"))
    }
}

#[derive(Debug, Default)]
struct Listing(Mutex<Option<RecordBatch>>);

#[async_trait]
impl Commit for Listing {
    async fn commit(&self, files: Vec<WrittenFile>) -> Result<()> {
        let entry = |WrittenFile { location, size, rows, partition, footer, nan_counts }| {
            let footer = footer.as_ref().map(encode_footer).transpose()?;
            Ok(Entry { location, size, rows, partition, footer, nan_counts })
        };
        let entries = files.into_iter().map(entry).collect::<Result<Vec<_>>>()?;
        *self.0.lock() = Some(parcel(&entries)?);
        Ok(())
    }
}

fn encode_footer(footer: &ParquetMetaData) -> Result<Box<[u8]>> {
    let mut bytes = Vec::new();
    ParquetMetaDataWriter::new(&mut bytes, footer).finish().map_err(Error::failed)?;
    Ok(bytes.into())
}

fn decode_footer(bytes: Box<[u8]>) -> Result<ParquetMetaData> {
    let bytes = prost::bytes::Bytes::from(bytes);
    ParquetMetaDataReader::new().parse_and_finish(&bytes).map_err(Error::corrupt)
}
