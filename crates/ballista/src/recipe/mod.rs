//! All that an executor needs to read or write a table, with no word to its catalog.

mod files;
mod write;

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, LargeBinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSource;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use lakeway_core::{Error, Result};
use lakeway_formats::LakeSource;
use lakeway_jdbc::{JdbcScan, Select};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::files::FileScan;
use self::write::FileWrite;
pub(crate) use self::write::{can_write, write, written_files};
use crate::desk::Claim;
use crate::plan::{Plan, Shipment, TaskExec, cannot_send};
use crate::server::Worker;

type Batches = BoxStream<'static, DataFusionResult<RecordBatch>>;

#[derive(Serialize, Deserialize)]
pub(crate) enum Recipe {
    Files(Claim, Box<FileScan>),
    Database(Claim, Select),
    Write(Claim, Box<FileWrite>),
}

impl Recipe {
    /// One partition's output.
    pub(crate) async fn follow(
        self,
        worker: &Worker,
        input: SendableRecordBatchStream,
        context: Arc<TaskContext>,
    ) -> DataFusionResult<Batches> {
        match self {
            Self::Files(claim, scan) => {
                let storage = worker.storage(&claim).await?;
                each_parcel(input, |parcel| scan.read(parcel, &storage, &context)).await
            }
            Self::Database(claim, select) => {
                let scan = select.on(&*worker.database(&claim).await?);
                each_parcel(input, |()| scan.open(0, Arc::clone(&context))).await
            }
            Self::Write(claim, write) => {
                let list = write.run(worker.storage(&claim).await?, input, context).await?;
                Ok(stream::iter([Ok(list)]).boxed())
            }
        }
    }
}

/// What stands for a scan of `source`.
pub(crate) fn scan(
    shipment: &mut Shipment,
    source: &dyn DataSource,
    schema: SchemaRef,
) -> Result<Plan> {
    if let Some(scan) = source.downcast_ref::<JdbcScan>() {
        let claim = shipment.claim(scan.properties().clone());
        let input = parcels(vec![parcel(&())?])?;
        let recipe = Recipe::Database(claim, scan.select().clone());
        return TaskExec::following(&recipe, "read a database".into(), schema, input);
    }
    let config = source.downcast_ref::<FileScanConfig>();
    let lake = config.and_then(|config| config.file_source().downcast_ref::<LakeSource>());
    let (Some(config), Some(lake)) = (config, lake) else {
        return Err(cannot_send("a table that is not in a lake's catalog"));
    };
    let (scan, lists) = FileScan::of(shipment, config, lake)?;
    let recipe = Recipe::Files(shipment.claim(lake.storage().properties()), Box::new(scan));
    TaskExec::following(&recipe, format!("read {}", lake.table()), schema, parcels(lists)?)
}

/// No rows, in as many partitions as `empty`. DataFusion's codec forgets that number.
pub(crate) fn nothing(empty: &Plan) -> Result<Plan> {
    let partitions = vec![Vec::new(); empty.output_partitioning().partition_count()];
    Ok(MemorySourceConfig::try_new_exec(&partitions, empty.schema(), None)?)
}

fn parcel_schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("parcel", DataType::LargeBinary, false)]))
}

/// `content` as one row.
fn parcel(content: &impl Serialize) -> Result<RecordBatch> {
    let json = serde_json::to_vec(content).map_err(Error::unsupported)?;
    let bytes = zstd::bulk::compress(&json, 1).map_err(Error::failed)?;
    let column = LargeBinaryArray::from_iter_values([bytes]);
    Ok(RecordBatch::try_new(parcel_schema(), vec![Arc::new(column)])?)
}

/// A partition for each.
fn parcels(rows: Vec<RecordBatch>) -> Result<Plan> {
    let partitions: Vec<_> = rows.into_iter().map(|row| vec![row]).collect();
    Ok(MemorySourceConfig::try_new_exec(&partitions, parcel_schema(), None)?)
}

fn contents<T: DeserializeOwned>(batch: &RecordBatch) -> Result<Vec<T>> {
    let column = batch.columns().first().and_then(|column| column.as_binary_opt::<i64>());
    let rows = column.ok_or_else(|| Error::corrupt("a task got rows in place of files"))?;
    let open = |bytes| {
        let json = zstd::decode_all(bytes).map_err(Error::corrupt)?;
        serde_json::from_slice(&json).map_err(Error::corrupt)
    };
    rows.iter().flatten().map(open).collect()
}

async fn each_parcel<T: DeserializeOwned>(
    input: SendableRecordBatchStream,
    mut read: impl FnMut(T) -> DataFusionResult<SendableRecordBatchStream>,
) -> DataFusionResult<Batches> {
    let mut streams = Vec::new();
    for batch in input.try_collect::<Vec<_>>().await? {
        for content in contents(&batch)? {
            streams.push(read(content)?);
        }
    }
    Ok(stream::iter(streams).flatten().boxed())
}
