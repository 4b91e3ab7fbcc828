//! From names as written to a catalog, a schema and a table.

use std::fmt::{self, Display};
use std::sync::Arc;

use datafusion::catalog::{CatalogProvider, SchemaProvider};
use datafusion::prelude::SessionContext;
use lakeway_core::{Catalog, Error, LakeCatalog, Result, TableName, unknown_key};

/// A catalog of the session.
#[derive(Clone)]
pub(crate) struct CatalogRef {
    pub(crate) name: String,
    provider: Arc<dyn CatalogProvider>,
}

impl CatalogRef {
    /// The catalog called `name`, in any case if only one is.
    pub(crate) fn find(ctx: &SessionContext, name: &str) -> Result<Option<Self>> {
        let get =
            |name: &str| ctx.catalog(name).map(|provider| Self { name: name.into(), provider });
        if let Some(exact) = get(name) {
            return Ok(Some(exact));
        }
        let mut alike = ctx.catalog_names();
        alike.retain(|other| other.to_lowercase() == name.to_lowercase());
        alike.sort();
        match alike.as_slice() {
            [] => Ok(None),
            [only] => Ok(get(only)),
            _ => Err(Error::invalid(format!(
                "catalog `{name}` could be `{}`; write it in backticks, in its own case",
                alike.join("` or `")
            ))),
        }
    }

    pub(crate) fn get(ctx: &SessionContext, name: &str) -> Result<Self> {
        Self::find(ctx, name)?.ok_or_else(|| {
            let mut known = ctx.catalog_names();
            known.sort();
            unknown_key("catalog", name, known.iter().map(String::as_str))
        })
    }

    /// The catalog, if it is one of Lakeway's.
    pub(crate) fn lake(&self) -> Option<&LakeCatalog> {
        self.provider.downcast_ref()
    }

    pub(crate) fn default_schema(&self) -> &'static str {
        if self.lake().is_some() { "default" } else { "public" }
    }

    pub(crate) async fn schema_names(&self) -> Result<Vec<String>> {
        match self.lake() {
            Some(lake) => lake.list_schemas().await,
            None => Ok(self.provider.schema_names()),
        }
    }
}

/// A schema, which may not exist.
pub(crate) struct SchemaRef {
    pub(crate) catalog: CatalogRef,
    pub(crate) name: String,
}

impl SchemaRef {
    /// The schema as DataFusion sees it. Only a catalog that is not Lakeway's fails here.
    pub(crate) fn provider(&self) -> Result<Arc<dyn SchemaProvider>> {
        let missing = || {
            Error::not_found(format!("schema `{}.{}` does not exist", self.catalog.name, self.name))
        };
        self.catalog.provider.schema(&self.name).ok_or_else(missing)
    }

    pub(crate) async fn table_names(&self) -> Result<Vec<String>> {
        match self.catalog.lake() {
            Some(lake) => lake.list_tables(&self.name).await,
            None => Ok(self.provider()?.table_names()),
        }
    }
}

/// A table, which may not exist.
pub(crate) struct TableRef {
    pub(crate) catalog: CatalogRef,
    pub(crate) name: TableName,
}

impl Display for TableRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.catalog.name, self.name)
    }
}

/// The catalog and schema that short names are looked up in.
#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) catalog: String,
    pub(crate) schema: String,
}

impl Scope {
    /// DataFusion's default catalog and schema, so that `USE` also holds for `ctx.sql`.
    pub(crate) fn current(ctx: &SessionContext) -> Self {
        let state = ctx.state_ref();
        let state = state.read();
        let options = &state.config_options().catalog;
        Self { catalog: options.default_catalog.clone(), schema: options.default_schema.clone() }
    }

    pub(crate) fn make_current(self, ctx: &SessionContext) {
        let state = ctx.state_ref();
        let mut state = state.write();
        let options = &mut state.config_mut().options_mut().catalog;
        options.default_catalog = self.catalog;
        options.default_schema = self.schema;
    }

    pub(crate) fn catalog(&self, ctx: &SessionContext) -> Result<CatalogRef> {
        CatalogRef::find(ctx, &self.catalog)?.ok_or_else(|| {
            Error::invalid("there is no current catalog: write catalog.schema.table, or USE one")
        })
    }

    /// The catalog that the first part of a short name stands for. As in Spark, a catalog wins over
    /// a schema; but inside DataFusion's own catalogs, names keep DataFusion's meaning.
    pub(crate) fn leading_catalog(
        &self,
        ctx: &SessionContext,
        first: &str,
    ) -> Result<Option<CatalogRef>> {
        let current = CatalogRef::find(ctx, &self.catalog)?;
        if current.is_some_and(|c| c.lake().is_none() && c.provider.schema(first).is_some()) {
            return Ok(None);
        }
        CatalogRef::find(ctx, first)
    }

    /// The schema that no name, `catalog`, `schema` or `catalog.schema` stands for.
    pub(crate) fn schema(&self, ctx: &SessionContext, parts: &[String]) -> Result<SchemaRef> {
        let (catalog, name) = match parts {
            [] => (self.catalog(ctx)?, self.schema.as_str()),
            [first] => match self.leading_catalog(ctx, first)? {
                Some(catalog) => {
                    let schema = catalog.default_schema();
                    (catalog, schema)
                }
                None => (self.catalog(ctx)?, first.as_str()),
            },
            [catalog, schema] => (CatalogRef::get(ctx, catalog)?, schema.as_str()),
            _ => return Err(too_long(parts, "catalog.schema")),
        };
        Ok(SchemaRef { catalog, name: name.to_owned() })
    }

    pub(crate) fn table(&self, ctx: &SessionContext, parts: &[String]) -> Result<TableRef> {
        match parts.split_last() {
            Some((table, schema)) if schema.len() <= 2 => {
                let SchemaRef { catalog, name } = self.schema(ctx, schema)?;
                Ok(TableRef { catalog, name: TableName::new(name, table) })
            }
            _ => Err(too_long(parts, "catalog.schema.table")),
        }
    }
}

fn too_long(parts: &[String], form: &str) -> Error {
    Error::invalid(format!("`{}` has too many parts for {form}", parts.join(".")))
}
