//! A table or a view of the database, as one statement finds it.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::common::metadata::FieldMetadata;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use lakeway_core::types::type_name;
use lakeway_core::{Error, Properties, Result, ResultExt, Table, TableName, TableSpec};
use lakeway_database::Database;

use crate::column::Column;
use crate::connection::lookup;
use crate::insert::{Insert, OMITTED};
use crate::scan::JdbcScan;
use crate::vendor::Vendor;

/// A database, and how to speak to it.
#[derive(Debug, Clone)]
pub(crate) struct Backend {
    pub(crate) database: Database,
    pub(crate) vendor: Arc<dyn Vendor>,
    pub(crate) properties: Properties,
}

#[derive(Debug, Clone)]
pub(crate) struct JdbcTable {
    pub(crate) backend: Backend,
    pub(crate) name: TableName,
    pub(crate) columns: Arc<[Column]>,
    pub(crate) estimated_rows: Option<usize>,
    pub(crate) can_roll_back: bool,
    comment: String,
    schema: SchemaRef,
    /// What stands for each column where an `INSERT` leaves it out.
    omitted: Vec<Expr>,
}

impl JdbcTable {
    /// The table of exactly this name.
    pub(crate) async fn load(backend: &Backend, name: TableName) -> Result<Option<Self>> {
        let Backend { database, vendor, .. } = backend;
        let (schema, table) = (vendor.text(&name.schema)?, vendor.text(&name.table)?);
        let Some([comment, rows, can_roll_back]) =
            lookup::<3>(database, &vendor.table(&schema, &table)).await?.pop()
        else {
            return Ok(None);
        };
        let column = |[name, declared, nullable, comment, kind, charset]: [String; 6]| Column {
            mapping: vendor.mapping(&vendor.name(&name), &declared, &kind, &charset),
            nullable: nullable == "1",
            name,
            declared,
            comment,
        };
        let columns = lookup(database, &vendor.columns(&schema, &table)).await?;
        let columns: Arc<[Column]> = columns.into_iter().map(column).collect();
        // All may be NULL: a zero date is, and so is a value that the database is left to choose.
        let field = |column: &Column| {
            let data_type = column.mapping.as_ref().map(|mapping| mapping.data_type.clone());
            Field::new(&column.name, data_type.unwrap_or(DataType::Utf8View), true)
        };
        let schema = Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
        let mark = FieldMetadata::from(BTreeMap::from([(OMITTED.to_owned(), String::new())]));
        let omitted = schema.fields().iter().map(|field| {
            Ok(Expr::Literal(ScalarValue::try_new_null(field.data_type())?, Some(mark.clone())))
        });
        Ok(Some(Self {
            backend: backend.clone(),
            estimated_rows: rows.parse().ok().filter(|rows| *rows > 0),
            can_roll_back: can_roll_back == "1",
            omitted: omitted.collect::<Result<_>>()?,
            name,
            columns,
            comment,
            schema,
        }))
    }

    pub(crate) fn vendor(&self) -> &dyn Vendor {
        self.backend.vendor.as_ref()
    }

    pub(crate) fn label(&self) -> String {
        format!("table `{}`", self.name)
    }

    pub(crate) fn describe(&self) -> TableSpec {
        let present =
            |comment: &String| Some(comment.clone()).filter(|comment| !comment.is_empty());
        let columns = self.columns.iter().map(|column| {
            let mapped =
                column.mapping.as_ref().and_then(|mapping| type_name(&mapping.data_type).ok());
            lakeway_core::Column {
                name: column.name.clone(),
                type_name: mapped.unwrap_or_else(|| column.declared.clone()),
                nullable: column.nullable,
                comment: present(&column.comment),
            }
        });
        TableSpec { comment: present(&self.comment), ..TableSpec::new(columns.collect()) }
    }
}

impl Table for JdbcTable {}

#[async_trait]
impl TableProvider for JdbcTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn get_column_default(&self, name: &str) -> Option<&Expr> {
        self.omitted.get(self.schema.index_of(name).ok()?)
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match self.condition(filter) {
            None => TableProviderFilterPushDown::Unsupported,
            Some(condition) if condition.is_rechecked => TableProviderFilterPushDown::Inexact,
            Some(_) => TableProviderFilterPushDown::Exact,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        _session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let projection =
            projection.map_or_else(|| (0..self.columns.len()).collect(), <[_]>::to_vec);
        let scan = JdbcScan::new(self, &projection, filters, limit).context(|| self.label())?;
        Ok(DataSourceExec::from_data_source(scan))
    }

    async fn insert_into(
        &self,
        _session: &dyn Session,
        rows: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        if operation != InsertOp::Append {
            Err(Error::unsupported("its rows cannot be replaced").context(self.label()))?;
        }
        let sink = Insert::new(self, &rows.schema()).context(|| self.label())?;
        Ok(Arc::new(DataSinkExec::new(rows, Arc::new(sink), None)))
    }
}
