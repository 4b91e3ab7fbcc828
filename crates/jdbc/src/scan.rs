//! Streams the rows of one `SELECT`.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, StringBuilder};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source::DataSource;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::DisplayFormatType;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use itertools::Itertools;
use lakeway_core::{Error, Result, ResultExt};

use crate::column::decode;
use crate::connection::{Connection, Rows};
use crate::table::JdbcTable;

/// A batch ends once it has this much text, however few rows that is.
const BATCH_BYTES: usize = 8 << 20;

#[derive(Debug, Clone)]
pub(crate) struct Scan {
    table: JdbcTable,
    schema: SchemaRef,
    select: String,
    limit: Option<usize>,
}

impl Scan {
    pub(crate) fn new(
        table: &JdbcTable,
        projection: &[usize],
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Self> {
        let columns =
            projection.iter().map(|at| table.columns[*at].mapping().map(|it| &*it.select));
        let columns: Vec<&str> = columns.try_collect()?;
        let columns = if columns.is_empty() { "1".into() } else { columns.join(", ") };
        let mut select =
            format!("SELECT {columns} FROM {}", table.vendor().table_name(&table.name));
        let conditions = filters.iter().filter_map(|filter| table.condition(filter));
        for (at, condition) in conditions.enumerate() {
            select += &format!(" {} {}", if at == 0 { "WHERE" } else { "AND" }, condition.sql);
        }
        let schema = Arc::new(table.schema().project(projection)?);
        Ok(Self { table: table.clone(), schema, select, limit })
    }

    fn sql(&self) -> String {
        let limit = self.limit.and_then(|limit| i64::try_from(limit).ok());
        format!(
            "{}{}",
            self.select,
            limit.map(|limit| format!(" LIMIT {limit}")).unwrap_or_default()
        )
    }

    async fn next_batch(
        &self,
        rows: &mut Rows<'_>,
        batch_rows: usize,
    ) -> Result<Option<RecordBatch>> {
        let mut texts = self.schema.fields().iter().map(|_| StringBuilder::new()).collect_vec();
        let (mut count, mut bytes) = (0, 0);
        while count < batch_rows
            && bytes < BATCH_BYTES
            && let Some(chunk) = rows.next_chunk().await?
        {
            count += chunk.len();
            for (row, at) in chunk.iter().cartesian_product(0..texts.len()) {
                let text = row.text(at)?;
                bytes += text.map_or(0, str::len);
                if bytes > i32::MAX as usize {
                    return Err(Error::unsupported("neighbouring rows hold more than 2 GiB"));
                }
                texts[at].append_option(text);
            }
        }
        let columns = texts.iter_mut().zip(self.schema.fields()).map(|(texts, field)| {
            decode(&texts.finish(), field.data_type())
                .context(|| format!("column `{}`", field.name()))
        });
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let batch = RecordBatch::try_new_with_options(
            Arc::clone(&self.schema),
            columns.try_collect()?,
            &options,
        )?;
        Ok((count > 0).then_some(batch))
    }
}

impl DataSource for Scan {
    fn open(
        &self,
        _: usize,
        context: Arc<TaskContext>,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        let mut stream = RecordBatchReceiverStream::builder(Arc::clone(&self.schema), 1);
        let (scan, batches, label) = (self.clone(), stream.tx(), self.table.label());
        let read = async move {
            let mut connection = Connection::to(&scan.table.backend.database).await?;
            if let Some(setting) = scan.table.vendor().before_scan() {
                connection.run(setting).await?;
            }
            let mut rows = connection.query(&scan.sql());
            while let Some(batch) =
                scan.next_batch(&mut rows, context.session_config().batch_size()).await?
            {
                if batches.send(Ok(batch)).await.is_err() {
                    return Ok(());
                }
            }
            drop(rows);
            connection.release();
            Ok::<_, Error>(())
        };
        stream.spawn(async move { Ok(read.await.context(|| label)?) });
        Ok(stream.build())
    }

    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sql={}", self.sql())
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(1)
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(Arc::clone(&self.schema))
    }

    fn partition_statistics(&self, _: Option<usize>) -> DataFusionResult<Arc<Statistics>> {
        let rows = self.table.estimated_rows.into_iter().chain(self.limit).min();
        let num_rows = rows.map_or(Precision::Absent, Precision::Inexact);
        Ok(Arc::new(Statistics { num_rows, ..Statistics::new_unknown(&self.schema) }))
    }

    fn with_fetch(&self, limit: Option<usize>) -> Option<Arc<dyn DataSource>> {
        Some(Arc::new(Self { limit, ..self.clone() }))
    }

    fn fetch(&self) -> Option<usize> {
        self.limit
    }

    fn try_swapping_with_projection(
        &self,
        _: &ProjectionExprs,
    ) -> DataFusionResult<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> DataFusionResult<TreeNodeRecursion>,
    ) -> DataFusionResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
