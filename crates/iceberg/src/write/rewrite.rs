//! Reading the rows that are left in some data files, to write them to new ones.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::is_not_null;
use arrow::compute::kernels::numeric::add;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use iceberg::spec::FormatVersion;
use lakeway_core::Result;
use lakeway_formats::FieldMatch;
use roaring::RoaringTreemap;

use crate::deletes::DeleteIndex;
use crate::manifest::LiveFile;
use crate::scan::{TableScan, add_column, bare_session};

type Batches = BoxStream<'static, DataFusionResult<RecordBatch>>;

/// The reserved columns in which a rewritten row of a version 3 table keeps its history.
const LINEAGE: [(i32, &str); 2] =
    [(2_147_483_540, "_row_id"), (2_147_483_539, "_last_updated_sequence_number")];

pub(crate) fn lineage_fields() -> [Field; 2] {
    LINEAGE.map(|(id, name)| {
        let metadata = [(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())];
        Field::new(name, DataType::Int64, true).with_metadata(metadata)
    })
}

/// Data files to read in order, each without some positions besides those already deleted.
#[derive(Debug, Default)]
pub(crate) struct Rewrite {
    pub(crate) files: Vec<(LiveFile, Option<RoaringTreemap>)>,
}

impl Rewrite {
    /// Whether the rewritten rows of `table` end in the [`lineage_fields`].
    pub(crate) fn keeps_lineage(table: &TableScan) -> bool {
        table.state.metadata.format_version() >= FormatVersion::V3
    }

    /// Deals `bins` out to `count` writers, so that they finish together.
    pub(crate) fn deal(mut bins: Vec<Self>, count: usize) -> Vec<Self> {
        let size = |bin: &Self| bin.files.iter().map(|(file, _)| file.size()).sum::<u64>();
        bins.sort_by_cached_key(|bin| std::cmp::Reverse(size(bin)));
        let mut writers: Vec<_> = (0..count).map(|_| (0, Self::default())).collect();
        for bin in bins {
            if let Some((load, writer)) = writers.iter_mut().min_by_key(|(load, _)| *load) {
                *load += size(&bin);
                writer.files.extend(bin.files);
            }
        }
        writers.into_iter().map(|(_, writer)| writer).collect()
    }

    pub(crate) fn rows(
        self,
        table: TableScan,
        deletes: Arc<DeleteIndex>,
        context: Arc<TaskContext>,
    ) -> Batches {
        let read =
            move |(file, also): (LiveFile, Option<RoaringTreemap>)| -> DataFusionResult<Batches> {
                Ok(read(&table, &deletes, &file, also.as_ref(), Arc::clone(&context))?)
            };
        stream::iter(self.files).map(read).try_flatten().boxed()
    }
}

fn read(
    table: &TableScan,
    deletes: &DeleteIndex,
    file: &LiveFile,
    also: Option<&RoaringTreemap>,
    context: Arc<TaskContext>,
) -> Result<Batches> {
    let mut scan = table.scan_of([(file, also)], deletes)?;
    let mut columns: Vec<usize> = (0..table.arrow_schema.fields().len()).collect();
    if !Rewrite::keeps_lineage(table) {
        return Ok(scan.plan(bare_session(), Some(&columns), None)?.execute(0, context)?.boxed());
    }
    for (id, name) in LINEAGE {
        let matcher = FieldMatch { id: Some(id), ..FieldMatch::default() };
        columns.push(add_column(&mut scan, Field::new(name, DataType::Int64, true), matcher));
    }
    columns.push(scan.schema.fields().len());
    let batches = scan.plan(bare_session(), Some(&columns), None)?.execute(0, context)?;
    let first_row_id = ScalarValue::from(file.first_row_id());
    let sequence = ScalarValue::from(file.first_row_id().map(|_| file.sequence()));
    Ok(batches.map(move |batch| inherit_lineage(&batch?, &first_row_id, &sequence)).boxed())
}

/// `batch` ends in the stored lineage and the position. What is not stored follows from the file's.
fn inherit_lineage(
    batch: &RecordBatch,
    first_row_id: &ScalarValue,
    sequence: &ScalarValue,
) -> DataFusionResult<RecordBatch> {
    let position = batch.num_columns() - 1;
    let inherited: [ArrayRef; 2] = [
        add(batch.column(position), &first_row_id.to_scalar()?)?,
        sequence.to_array_of_size(batch.num_rows())?,
    ];
    let mut columns = batch.columns()[..position].to_vec();
    for (stored, inherited) in columns[position - 2..].iter_mut().zip(inherited) {
        *stored = zip(&is_not_null(stored)?, stored, &inherited)?;
    }
    Ok(RecordBatch::try_new(Arc::new(Schema::new(&batch.schema().fields()[..position])), columns)?)
}

type Open = dyn Fn(usize, Arc<TaskContext>) -> Batches + Send + Sync;

/// The input of a write, with a partition for each of `count` streams. A write casts each batch by
/// position, so only the number of its columns must be that of `table`'s rewritten rows.
pub(crate) fn streams_as_plan(
    table: &TableScan,
    lineage: bool,
    count: usize,
    open: impl Fn(usize, Arc<TaskContext>) -> Batches + Send + Sync + 'static,
) -> Result<Arc<dyn ExecutionPlan>> {
    let mut fields = table.arrow_schema.fields().to_vec();
    fields.extend(lineage_fields().into_iter().filter(|_| lineage).map(Arc::new));
    let (schema, open): (_, Arc<Open>) = (Arc::new(Schema::new(fields)), Arc::new(open));
    let partition = |index| -> Arc<dyn PartitionStream> {
        Arc::new(Partition { schema: Arc::clone(&schema), index, open: Arc::clone(&open) })
    };
    let partitions = (0..count).map(partition).collect();
    Ok(Arc::new(StreamingTableExec::try_new(schema, partitions, None, [], false, None)?))
}

struct Partition {
    schema: SchemaRef,
    index: usize,
    open: Arc<Open>,
}

impl fmt::Debug for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Partition({})", self.index)
    }
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(
            Arc::clone(&self.schema),
            (self.open)(self.index, context),
        ))
    }
}
