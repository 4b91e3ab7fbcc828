//! A Hive table as DataFusion's `TableProvider`.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use lakeway_core::{Error, ResultExt};

use crate::catalog::Backend;
use crate::definition::Definition;
use crate::{scan, write};

/// The definition is the one that was loaded; partitions and files are listed by each scan.
#[derive(Debug, Clone)]
pub(crate) struct HiveTable {
    pub(crate) backend: Backend,
    pub(crate) definition: Arc<Definition>,
}

impl HiveTable {
    fn label(&self) -> String {
        format!("table `{}`", self.definition.name)
    }
}

#[async_trait]
impl TableProvider for HiveTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.definition.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let keys = &self.definition.key_schema;
        Ok(filters.iter().map(|filter| scan::pushdown(keys, filter)).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(scan::plan(self, session, projection, filters, limit).await.context(|| self.label())?)
    }

    async fn insert_into(
        &self,
        _session: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let write = match operation {
            InsertOp::Append => write::append(self.clone()),
            _ => Err(Error::unsupported(format!(
                "{} is not supported on Hive tables; INSERT INTO is",
                operation.name().to_uppercase()
            ))),
        };
        Ok(write.context(|| self.label())?.into_plan(input))
    }
}

impl lakeway_core::Table for HiveTable {}
