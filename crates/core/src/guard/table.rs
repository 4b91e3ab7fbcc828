//! A loaded table that asks its guard before each use.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Constraints, Statistics};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::SessionState;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::{Action, Guard, Object};
use crate::{
    AsOf, EditKind, ErrorKind, Overwrite, PartitionValues, Result, RowEdit, SourceFile, Table,
    TableName, View,
};

type Plan = Arc<dyn ExecutionPlan>;

/// A guard, and the table to ask it about.
#[derive(Debug, Clone)]
pub(super) struct Gate {
    pub(super) guard: Arc<dyn Guard>,
    pub(super) name: TableName,
}

impl Gate {
    pub(super) fn around(&self, inner: Arc<dyn Table>) -> Arc<dyn Table> {
        Arc::new(Guarded { inner, gate: self.clone() })
    }
}

/// A table of any catalog, which asks `guard` each time that a read or a write of it is planned.
pub fn guard_table(
    table: Arc<dyn TableProvider>,
    guard: Arc<dyn Guard>,
    name: TableName,
) -> Arc<dyn TableProvider> {
    Arc::new(Guarded { inner: table, gate: Gate { guard, name } })
}

/// A method that is not passed on here keeps its default, which refuses. `get_logical_plan` must
/// stay so: DataFusion would inline the plan, and never call `scan`.
#[derive(Debug)]
struct Guarded<T: ?Sized> {
    inner: Arc<T>,
    gate: Gate,
}

impl<T: ?Sized> Guarded<T> {
    async fn to(&self, action: Action) -> Result<&T> {
        match self.gate.guard.check(action, Object::Table(&self.gate.name)).await {
            Ok(()) => Ok(&self.inner),
            // It was there when it was loaded, and that kind would let a caller go on.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(error.with_kind(ErrorKind::Conflict))
            }
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl<T: TableProvider + ?Sized> TableProvider for Guarded<T> {
    fn schema(&self) -> SchemaRef {
        self.inner.schema()
    }

    fn constraints(&self) -> Option<&Constraints> {
        self.inner.constraints()
    }

    fn table_type(&self) -> TableType {
        self.inner.table_type()
    }

    fn get_table_definition(&self) -> Option<&str> {
        self.inner.get_table_definition()
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.inner.get_column_default(column)
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        self.inner.supports_filters_pushdown(filters)
    }

    fn statistics(&self) -> Option<Statistics> {
        self.inner.statistics()
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Plan> {
        self.to(Action::Select).await?.scan(session, projection, filters, limit).await
    }

    async fn insert_into(
        &self,
        session: &dyn Session,
        rows: Plan,
        operation: InsertOp,
    ) -> DataFusionResult<Plan> {
        self.to(Action::Modify).await?.insert_into(session, rows, operation).await
    }

    async fn delete_from(
        &self,
        session: &dyn Session,
        filters: Vec<Expr>,
    ) -> DataFusionResult<Plan> {
        self.to(Action::Modify).await?.delete_from(session, filters).await
    }

    async fn update(
        &self,
        session: &dyn Session,
        assignments: Vec<(String, Expr)>,
        filters: Vec<Expr>,
    ) -> DataFusionResult<Plan> {
        self.to(Action::Modify).await?.update(session, assignments, filters).await
    }

    async fn truncate(&self, session: &dyn Session) -> DataFusionResult<Plan> {
        TableProvider::truncate(self.to(Action::Modify).await?, session).await
    }
}

#[async_trait]
impl Table for Guarded<dyn Table> {
    fn view(&self) -> Option<&View> {
        self.inner.view()
    }

    async fn as_of(&self, when: &AsOf) -> Result<Arc<dyn Table>> {
        Ok(self.gate.around(self.to(Action::Select).await?.as_of(when).await?))
    }

    async fn part(&self, name: &str) -> Result<Arc<dyn Table>> {
        Ok(self.gate.around(self.to(Action::Select).await?.part(name).await?))
    }

    async fn overwrite(&self, rows: Plan, scope: Overwrite) -> Result<Plan> {
        self.to(Action::Modify).await?.overwrite(rows, scope).await
    }

    async fn truncate(&self, partition: &PartitionValues) -> Result<()> {
        Table::truncate(self.to(Action::Modify).await?, partition).await
    }

    fn edit(&self, kind: EditKind) -> Result<Arc<dyn RowEdit>> {
        Ok(Arc::new(Guarded { inner: self.inner.edit(kind)?, gate: self.gate.clone() }))
    }

    async fn partition_names(&self, partition: &PartitionValues) -> Result<Vec<String>> {
        self.to(Action::Select).await?.partition_names(partition).await
    }

    async fn data_files(&self) -> Result<Vec<SourceFile>> {
        self.to(Action::Select).await?.data_files().await
    }
}

#[async_trait]
impl RowEdit for Guarded<dyn RowEdit> {
    async fn apply(&self, session: &SessionState, changes: LogicalPlan) -> Result<u64> {
        self.to(Action::Modify).await?.apply(session, changes).await
    }
}
