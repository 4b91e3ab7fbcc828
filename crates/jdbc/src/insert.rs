//! `INSERT`, in one transaction.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::datasource::sink::DataSink;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use futures::TryStreamExt;
use itertools::Itertools;
use lakeway_core::{Error, ErrorKind, Result, ResultExt};

use crate::column::literals;
use crate::connection::Connection;
use crate::table::JdbcTable;

/// The key in a field's metadata which says that the statement gave the column no value.
pub(crate) const OMITTED: &str = "lakeway.jdbc.omitted";

/// A statement is sent once it is this long. MySQL's `max_allowed_packet` is seldom below 4 MiB.
const STATEMENT_BYTES: usize = 512 << 10;

#[derive(Debug)]
pub(crate) struct Insert {
    table: JdbcTable,
    schema: SchemaRef,
    /// The columns that get values. The database fills the others.
    given: Vec<usize>,
}

impl Insert {
    pub(crate) fn new(table: &JdbcTable, rows: &Schema) -> Result<Self> {
        if !table.can_roll_back {
            return Err(Error::unsupported(
                "it is a view, or its engine has no transactions, so a failed INSERT could not be undone",
            ));
        }
        let given = rows.fields().iter().positions(|field| !field.metadata().contains_key(OMITTED));
        let given = given.collect_vec();
        given.iter().try_for_each(|at| table.columns[*at].mapping().map(drop))?;
        Ok(Self { table: table.clone(), schema: table.schema(), given })
    }

    async fn write(&self, mut batches: SendableRecordBatchStream) -> Result<u64> {
        let vendor = self.table.vendor();
        let names =
            self.given.iter().map(|at| vendor.name(&self.table.columns[*at].name)).join(", ");
        let start =
            format!("INSERT INTO {} ({names}) VALUES ", vendor.table_name(&self.table.name));
        let mut connection = Connection::to(&self.table.backend.database).await?;
        for statement in vendor.begin() {
            connection.run(statement).await?;
        }
        let (mut values, mut count) = (String::new(), 0);
        while let Some(batch) = batches.try_next().await? {
            for row in self.rows(&batch)? {
                if values.len() >= STATEMENT_BYTES {
                    connection.run(&format!("{start}{}", std::mem::take(&mut values))).await?;
                }
                values.extend([if values.is_empty() { "(" } else { ",(" }, &row, ")"]);
                count += 1;
            }
        }
        if !values.is_empty() {
            connection.run(&format!("{start}{values}")).await?;
        }
        connection.run("COMMIT").await.map_err(|error| match error.kind() {
            ErrorKind::Unreachable => error.context("the rows may or may not be committed"),
            _ => error,
        })?;
        connection.release();
        Ok(count)
    }

    fn rows(&self, batch: &RecordBatch) -> Result<Vec<String>> {
        let column = |at: &usize| {
            let name = &self.table.columns[*at].name;
            literals(batch.column(*at), self.table.vendor()).context(|| format!("column `{name}`"))
        };
        let columns: Vec<Vec<String>> = self.given.iter().map(column).try_collect()?;
        Ok((0..batch.num_rows())
            .map(|row| columns.iter().map(|column| &column[row]).join(","))
            .collect())
    }
}

#[async_trait]
impl DataSink for Insert {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(
        &self,
        batches: SendableRecordBatchStream,
        _: &Arc<TaskContext>,
    ) -> DataFusionResult<u64> {
        Ok(self.write(batches).await.context(|| self.table.label())?)
    }
}

impl DisplayAs for Insert {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "INSERT INTO {}", self.table.name)
    }
}
