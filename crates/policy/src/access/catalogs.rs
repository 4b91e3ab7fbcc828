//! A session's catalogs as one user sees them.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, CatalogProviderList, SchemaProvider, TableProvider};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::TableType;
use datafusion::prelude::SessionContext;
use lakeway_core::{
    Action, Guard, LakeCatalog, Object, RegisteredCatalogs, Result, TableName, guard_table,
};
use lakeway_sql::ObjectName;

use super::{Permission, Principal};

type Provider = Arc<dyn TableProvider>;

/// Puts a guard before each catalog that the session has or gets. Returns the list as it was.
pub(super) fn guard(
    ctx: &SessionContext,
    principal: &Arc<Principal>,
) -> Arc<dyn CatalogProviderList> {
    RegisteredCatalogs::wrap(ctx, |inner| {
        Arc::new(GuardedList { inner, principal: Arc::clone(principal) })
    });
    RegisteredCatalogs::of(ctx)
}

#[derive(Debug)]
struct GuardedList {
    inner: Arc<dyn CatalogProviderList>,
    principal: Arc<Principal>,
}

impl CatalogProviderList for GuardedList {
    /// The catalog that it replaces is not handed back, as that has no guard.
    fn register_catalog(
        &self,
        name: String,
        catalog: Arc<dyn CatalogProvider>,
    ) -> Option<Arc<dyn CatalogProvider>> {
        let replaced = self.catalog(&name);
        self.inner.register_catalog(name, catalog);
        replaced
    }

    fn catalog_names(&self) -> Vec<String> {
        self.inner.catalog_names()
    }

    fn catalog(&self, name: &str) -> Option<Arc<dyn CatalogProvider>> {
        let inner = self.inner.catalog(name)?;
        let guard = |catalog: &str| {
            Arc::new(CatalogGuard {
                principal: Arc::clone(&self.principal),
                catalog: catalog.into(),
            })
        };
        Some(match inner.downcast_ref::<LakeCatalog>() {
            Some(lake) => Arc::new(lake.guarded(guard(lake.name()))),
            None => Arc::new(ForeignCatalog { inner, guard: guard(name) }),
        })
    }
}

#[derive(Debug)]
struct CatalogGuard {
    principal: Arc<Principal>,
    catalog: String,
}

impl CatalogGuard {
    fn name(&self, schema: &str, table: Option<&str>) -> ObjectName {
        let (catalog, schema) = (self.catalog.clone(), schema.to_owned());
        ObjectName { catalog, schema, table: table.map(str::to_owned) }
    }
}

#[async_trait]
impl Guard for CatalogGuard {
    async fn check(&self, action: Action, object: Object<'_>) -> Result<()> {
        let name = match object {
            Object::Schema(schema) => self.name(schema, None),
            Object::Table(name) => self.name(&name.schema, Some(&name.table)),
        };
        self.principal.require(&[Permission::On(action, &name)]).await
    }

    async fn visible(&self, schema: Option<&str>, names: Vec<String>) -> Result<Vec<String>> {
        let mut visible = Vec::new();
        for name in names {
            let full = self.name(schema.unwrap_or(&name), schema.and(Some(&name)));
            if self.principal.may(Permission::On(Action::Select, &full)).await? {
                visible.push(name);
            }
        }
        Ok(visible)
    }
}

/// A catalog that is not Lakeway's. Its listings and its DDL are not async, so only the interceptor
/// can check those.
#[derive(Debug)]
struct ForeignCatalog {
    inner: Arc<dyn CatalogProvider>,
    guard: Arc<CatalogGuard>,
}

impl CatalogProvider for ForeignCatalog {
    fn schema_names(&self) -> Vec<String> {
        self.inner.schema_names()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        let (inner, guard) = (self.inner.schema(name)?, Arc::clone(&self.guard));
        Some(Arc::new(ForeignSchema { inner, guard, name: name.to_owned() }))
    }

    fn register_schema(
        &self,
        name: &str,
        schema: Arc<dyn SchemaProvider>,
    ) -> DataFusionResult<Option<Arc<dyn SchemaProvider>>> {
        self.inner.register_schema(name, schema)
    }

    fn deregister_schema(
        &self,
        name: &str,
        cascade: bool,
    ) -> DataFusionResult<Option<Arc<dyn SchemaProvider>>> {
        self.inner.deregister_schema(name, cascade)
    }
}

#[derive(Debug)]
struct ForeignSchema {
    inner: Arc<dyn SchemaProvider>,
    guard: Arc<CatalogGuard>,
    name: String,
}

#[async_trait]
impl SchemaProvider for ForeignSchema {
    fn table_names(&self) -> Vec<String> {
        self.inner.table_names()
    }

    async fn table(&self, name: &str) -> DataFusionResult<Option<Provider>> {
        // A name that the schema does not have can only be a path, as with `enable_url_table`.
        if !self.inner.table_exist(name) && !self.guard.principal.may(Permission::Files).await? {
            return Ok(None);
        }
        let Some(table) = self.inner.table(name).await? else { return Ok(None) };
        let name = TableName::new(&self.name, name);
        self.guard.check(Action::Select, Object::Table(&name)).await?;
        Ok(Some(guard_table(table, Arc::clone(&self.guard) as _, name)))
    }

    async fn table_type(&self, name: &str) -> DataFusionResult<Option<TableType>> {
        let full = self.guard.name(&self.name, Some(name));
        match self.guard.principal.may(Permission::On(Action::Select, &full)).await? {
            true => self.inner.table_type(name).await,
            false => Ok(None),
        }
    }

    fn register_table(&self, name: String, table: Provider) -> DataFusionResult<Option<Provider>> {
        self.inner.register_table(name, table)
    }

    fn deregister_table(&self, name: &str) -> DataFusionResult<Option<Provider>> {
        self.inner.deregister_table(name)
    }

    fn table_exist(&self, name: &str) -> bool {
        self.inner.table_exist(name)
    }
}
