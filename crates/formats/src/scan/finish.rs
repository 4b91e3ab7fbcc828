//! From plain columns of the table to a scan's output, for a file whose reader cannot be given the
//! scan's own expressions. Deleted rows go first, so that no expression fails on one of them.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::common::Result;
use datafusion::datasource::physical_plan::FileSource;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::projection::Projector;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_plan::filter::batch_filter;

use super::{DeletedRows, LakeSource, ScanFile};

pub(super) struct Finisher {
    /// The columns of the source's table schema that it takes, in rising order.
    pub(super) columns: Vec<usize>,
    /// With the places in a batch of the columns that it asks for. The position is the last column.
    deleted: Option<(Box<dyn DeletedRows>, Vec<usize>)>,
    filter: Option<Arc<dyn PhysicalExpr>>,
    projector: Projector,
}

impl Finisher {
    pub(super) async fn new(source: &LakeSource, file: &ScanFile) -> Result<Self> {
        let table = source.table_schema().table_schema();
        // Otherwise the filter only prunes, and the plan applies it after the scan.
        let filter = source.filter().filter(|_| source.promises_filtering());
        let mut columns = source.projection.column_indices();
        columns.extend(filter.iter().flat_map(collect_columns).map(|column| column.index()));
        if let Some(deletes) = &file.deletes {
            columns.extend(deletes.columns());
            columns.push(table.fields().len() - 1);
        }
        columns.sort_unstable();
        columns.dedup();

        let schema = table.project(&columns)?;
        let rebind = |expr| reassign_expr_columns(expr, &schema);
        let mut deleted = None;
        if let Some(deletes) = &file.deletes {
            let place = |wanted: usize| columns.partition_point(|&column| column < wanted);
            deleted =
                Some((deletes.load().await?, deletes.columns().into_iter().map(place).collect()));
        }
        Ok(Self {
            deleted,
            filter: filter.map(rebind).transpose()?,
            projector: source.projection.clone().try_map_exprs(rebind)?.make_projector(&schema)?,
            columns,
        })
    }

    pub(super) fn finish(&self, mut batch: RecordBatch) -> Result<RecordBatch> {
        if let (Some((deleted, places)), Some(positions)) = (&self.deleted, batch.columns().last())
        {
            let keys: Vec<_> =
                places.iter().map(|&place| Arc::clone(batch.column(place))).collect();
            let keep = deleted.survivors(positions.as_primitive::<Int64Type>().values(), &keys)?;
            batch = filter_record_batch(&batch, &BooleanArray::new(keep, None))?;
        }
        if let Some(filter) = &self.filter {
            batch = batch_filter(&batch, filter)?;
        }
        self.projector.project_batch(&batch)
    }
}
