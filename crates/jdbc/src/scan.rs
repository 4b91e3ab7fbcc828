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
use lakeway_core::{Error, Properties, Result, ResultExt, portable};
use serde::{Deserialize, Serialize};

use crate::JdbcCatalog;
use crate::column::decode;
use crate::connection::{Connection, Rows};
use crate::table::{Backend, JdbcTable};

/// A batch ends once it has this much text, however few rows that is.
const BATCH_BYTES: usize = 8 << 20;

/// The `DataSource` of a table in a SQL database.
#[derive(Debug, Clone)]
pub struct JdbcScan {
    backend: Backend,
    select: Select,
}

/// What a [`JdbcScan`] asks of its database. It holds no secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Select {
    label: String,
    #[serde(with = "portable")]
    schema: SchemaRef,
    text: String,
    estimated_rows: Option<usize>,
    limit: Option<usize>,
}

impl JdbcScan {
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
        let (label, estimated_rows) = (table.label(), table.estimated_rows);
        let select = Select { label, schema, text: select, estimated_rows, limit };
        Ok(Self { backend: table.backend.clone(), select })
    }

    /// What it asks.
    pub fn select(&self) -> &Select {
        &self.select
    }

    /// What its catalog was opened with, secrets included.
    pub fn properties(&self) -> &Properties {
        &self.backend.properties
    }
}

impl Select {
    /// A scan that asks this of the database of `catalog`.
    pub fn on(self, catalog: &JdbcCatalog) -> JdbcScan {
        JdbcScan { backend: catalog.backend.clone(), select: self }
    }

    fn sql(&self) -> String {
        let limit = self.limit.and_then(|limit| i64::try_from(limit).ok());
        format!("{}{}", self.text, limit.map(|limit| format!(" LIMIT {limit}")).unwrap_or_default())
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

impl DataSource for JdbcScan {
    fn open(
        &self,
        _: usize,
        context: Arc<TaskContext>,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        let mut stream = RecordBatchReceiverStream::builder(Arc::clone(&self.select.schema), 1);
        let (Self { backend, select }, batches) = (self.clone(), stream.tx());
        let label = select.label.clone();
        let read = async move {
            let mut connection = Connection::to(&backend.database).await?;
            if let Some(setting) = backend.vendor.before_scan() {
                connection.run(setting).await?;
            }
            let mut rows = connection.query(&select.sql());
            while let Some(batch) =
                select.next_batch(&mut rows, context.session_config().batch_size()).await?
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
        write!(f, "sql={}", self.select.sql())
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(1)
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(Arc::clone(&self.select.schema))
    }

    fn partition_statistics(&self, _: Option<usize>) -> DataFusionResult<Arc<Statistics>> {
        let rows = self.select.estimated_rows.into_iter().chain(self.select.limit).min();
        let num_rows = rows.map_or(Precision::Absent, Precision::Inexact);
        Ok(Arc::new(Statistics { num_rows, ..Statistics::new_unknown(&self.select.schema) }))
    }

    fn with_fetch(&self, limit: Option<usize>) -> Option<Arc<dyn DataSource>> {
        Some(Arc::new(Self { select: Select { limit, ..self.select.clone() }, ..self.clone() }))
    }

    fn fetch(&self) -> Option<usize> {
        self.select.limit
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
