//! `CREATE EXTERNAL TABLE` and `COPY`, where they come through `ctx.sql` and meet no interceptor.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider, TableProviderFactory};
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{CreateExternalTable, LogicalPlan};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;
use lakeway_sql::wrap_query_planner;

use super::{Permission, Principal};

pub(super) fn guard(ctx: &SessionContext, principal: &Arc<Principal>) {
    wrap_query_planner(ctx, |inner| {
        Arc::new(NeedsFiles { inner, principal: Arc::clone(principal) })
    });
    for factory in ctx.state_ref().write().table_factories_mut().values_mut() {
        *factory =
            Arc::new(NeedsFiles { inner: Arc::clone(factory), principal: Arc::clone(principal) });
    }
}

#[derive(Debug)]
struct NeedsFiles<T: ?Sized> {
    inner: Arc<T>,
    principal: Arc<Principal>,
}

#[async_trait]
impl TableProviderFactory for NeedsFiles<dyn TableProviderFactory> {
    async fn create(
        &self,
        session: &dyn Session,
        table: &CreateExternalTable,
    ) -> Result<Arc<dyn TableProvider>> {
        self.principal.require(&[Permission::Files]).await?;
        self.inner.create(session, table).await
    }
}

#[async_trait]
impl QueryPlanner for NeedsFiles<dyn QueryPlanner + Send + Sync> {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if plan.exists(|node| Ok(matches!(node, LogicalPlan::Copy(_))))? {
            self.principal.require(&[Permission::Files]).await?;
        }
        self.inner.create_physical_plan(plan, session).await
    }
}
