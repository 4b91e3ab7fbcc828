//! An Iceberg table as DataFusion's `TableProvider`.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType, lit};
use datafusion::physical_plan::ExecutionPlan;
use lakeway_core::{Error, Properties, Result, ResultExt};
use lakeway_storage::{Location, Storage};

use crate::commit::Committer;
use crate::scan::TableScan;
use crate::schema::{Ids, arrow_schema};
use crate::state::TableState;
use crate::values::default_value;
use crate::write;

/// A table as of one metadata file, which needs no catalog and cannot be written to. `properties`
/// are those of its storage.
pub async fn open_metadata_file(
    location: &str,
    properties: &Properties,
) -> Result<Arc<dyn TableProvider>> {
    properties.check_keys(lakeway_storage::PROPERTY_KEYS)?;
    let location = Location::parse_or_relative(location)?.to_string();
    let state = TableState::read(&Storage::new(properties)?, &location).await?;
    Ok(Arc::new(IcebergTable::new(state.metadata.location().to_owned(), state, None)?))
}

/// A table as it was when it was loaded.
#[derive(Debug)]
pub(crate) struct IcebergTable {
    name: String,
    state: TableState,
    schema: SchemaRef,
    /// What an `INSERT` puts in the columns that it does not name.
    defaults: HashMap<String, Expr>,
    committer: Option<Committer>,
}

impl IcebergTable {
    pub(crate) fn new(
        name: String,
        state: TableState,
        committer: Option<Committer>,
    ) -> Result<Self> {
        let current = state.metadata.current_schema();
        let schema = arrow_schema(current, Ids::Omit).context(|| format!("table `{name}`"))?;
        let mut defaults = HashMap::new();
        for field in current.as_struct().fields() {
            let default = default_value(field, field.write_default.as_ref())?;
            defaults.extend(default.map(|value| (field.name.clone(), lit(value))));
        }
        Ok(Self { name, state, schema: Arc::new(schema), defaults, committer })
    }

    fn context(&self) -> String {
        format!("table `{}`", self.name)
    }
}

#[async_trait]
impl TableProvider for IcebergTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.defaults.get(column)
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let scan = TableScan {
            name: self.name.clone(),
            state: &self.state,
            snapshot: self.state.metadata.current_snapshot().map(Arc::as_ref),
            schema: self.state.metadata.current_schema(),
            arrow_schema: &self.schema,
        };
        let scan = scan.plan(session, projection, filters).await.context(|| self.context())?;
        Ok(scan.plan(session, projection, limit)?)
    }

    async fn insert_into(
        &self,
        _session: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let write = match (&self.committer, operation) {
            (Some(committer), InsertOp::Append) => write::append(committer, &self.state),
            (Some(_), _) => Err(Error::unsupported(format!("{operation} is not supported yet"))),
            (None, _) => Err(Error::unsupported("it was opened without a catalog, to read")),
        };
        Ok(write.context(|| self.context())?.into_plan(input))
    }
}

impl lakeway_core::Table for IcebergTable {}
