//! Views that are stored in a catalog.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;

use crate::{Error, Table};

/// A view's query, and what its words mean.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct View {
    /// The query's text.
    pub sql: String,
    /// Whose SQL it is, in lower case: `spark`, `hive` or `datafusion`.
    pub dialect: String,
    /// Where its short names are looked up; by default, in the view's own catalog.
    pub default_catalog: Option<String>,
    /// The same for the schema.
    pub default_schema: Option<String>,
    /// The query's columns that the view's stand for, by name; if empty, by position.
    pub query_columns: Vec<String>,
    /// Spark settings that it was defined under, such as `spark.sql.ansi.enabled`.
    pub settings: Vec<(String, String)>,
    /// Whether its format keeps no settings, as Iceberg's does not, so that the reader's hold.
    pub follows_session: bool,
}

/// A [`View`] as a [`Table`]. Planning it takes the `sql` crate, so a bare scan is refused.
#[derive(Debug)]
pub struct StoredView {
    /// Its name, for errors.
    pub name: String,
    /// Its declared columns.
    pub schema: SchemaRef,
    /// Its query.
    pub view: View,
}

impl Table for StoredView {
    fn view(&self) -> Option<&View> {
        Some(&self.view)
    }
}

#[async_trait]
impl TableProvider for StoredView {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        _session: &dyn Session,
        _projection: Option<&[usize]>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        Err(Error::unsupported(format!("`{}` is a view: query it through `lake_sql`", self.name))
            .into())
    }
}
