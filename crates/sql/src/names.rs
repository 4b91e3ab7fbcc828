//! From names as written to a catalog, a schema and a table.

use std::fmt::{self, Display};
use std::sync::Arc;

use datafusion::catalog::{CatalogProvider, SchemaProvider};
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::Ident;
use lakeway_core::{Catalog, Error, LakeCatalog, Result, ResultExt, TableName, unknown_key};

use crate::intercept::{ObjectName, route};

/// Iceberg's metadata tables.
const PARTS: [&str; 16] = [
    "all_data_files",
    "all_delete_files",
    "all_entries",
    "all_files",
    "all_manifests",
    "data_files",
    "delete_files",
    "entries",
    "files",
    "history",
    "manifests",
    "metadata_log_entries",
    "partitions",
    "position_deletes",
    "refs",
    "snapshots",
];

/// What the names of a table's other parts start with.
const PART_PREFIXES: [&str; 4] = ["at_timestamp_", "branch_", "snapshot_id_", "tag_"];

/// The name of something to read or write.
#[derive(Debug, Clone)]
pub(crate) struct Name {
    pub(crate) parts: Vec<String>,
    /// The last of them as [`Table::part`](lakeway_core::Table::part) takes it, if it can be one.
    part: Option<String>,
}

impl Name {
    pub(crate) fn new(parts: Vec<String>) -> Self {
        Self { part: parts.last().and_then(|last| as_part(last)), parts }
    }

    pub(crate) fn from_idents(idents: &[Ident], lowercase: bool) -> Self {
        Self {
            parts: idents.iter().map(|ident| normalize(ident, lowercase)).collect(),
            part: idents.last().and_then(|last| as_part(&last.value)),
        }
    }

    pub(crate) fn may_be_part(&self) -> bool {
        self.parts.len() > 3 || (self.parts.len() > 1 && self.part.is_some())
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.parts.join("."))
    }
}

/// A name as a query would look for it: in lower case, unless it is quoted.
pub(crate) fn normalize(ident: &Ident, lowercase: bool) -> String {
    match ident.quote_style {
        None if lowercase => ident.value.to_ascii_lowercase(),
        _ => ident.value.clone(),
    }
}

/// The name of a branch or a tag keeps its case.
fn as_part(word: &str) -> Option<String> {
    let lower = word.to_ascii_lowercase();
    match PART_PREFIXES.iter().find(|prefix| lower.starts_with(**prefix)) {
        Some(prefix) => Some(format!("{prefix}{}", &word[prefix.len()..])),
        None => PARTS.contains(&&*lower).then_some(lower),
    }
}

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

    /// A lake catalog can be registered under several names.
    fn own_name(&self) -> &str {
        self.lake().map_or(&self.name, LakeCatalog::name)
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
    pub(crate) fn full_name(&self) -> ObjectName {
        ObjectName::schema(self.catalog.own_name(), &self.name)
    }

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
#[derive(Clone)]
pub(crate) struct TableRef {
    pub(crate) catalog: CatalogRef,
    pub(crate) name: TableName,
}

impl TableRef {
    pub(crate) fn full_name(&self) -> ObjectName {
        ObjectName::table(self.catalog.own_name(), &self.name)
    }

    /// The table, if it is in one of Lakeway's catalogs.
    pub(crate) fn in_lake(&self) -> Option<LakeTable> {
        Some(LakeTable { catalog: self.catalog.lake()?.clone(), name: self.name.clone() })
    }
}

/// A table of a lake catalog, which may not exist.
pub(crate) struct LakeTable {
    pub(crate) catalog: LakeCatalog,
    pub(crate) name: TableName,
}

impl LakeTable {
    pub(crate) fn full_name(&self) -> ObjectName {
        ObjectName::table(self.catalog.name(), &self.name)
    }
}

impl Display for LakeTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.catalog.name(), self.name)
    }
}

/// A table, or one of its metadata tables, branches or tags.
pub(crate) struct Relation {
    pub(crate) table: TableRef,
    pub(crate) part: Option<String>,
}

impl Display for Relation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.table)?;
        self.part.iter().try_for_each(|part| write!(f, ".{part}"))
    }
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

    /// The catalog of a schema that is named without one.
    pub(crate) fn home_of(&self, ctx: &SessionContext, schema: &str) -> Result<CatalogRef> {
        match route(ctx, schema) {
            Some(name) => {
                CatalogRef::get(ctx, &name).context(|| format!("the route of `{schema}`"))
            }
            None => self.catalog(ctx),
        }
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
                None => (self.home_of(ctx, first)?, first.as_str()),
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

    /// What `name` stands for, and what it stands for if that does not exist: `a.files` is a table
    /// of schema `a`, or else the files of table `a`.
    pub(crate) fn relation(
        &self,
        ctx: &SessionContext,
        name: &Name,
    ) -> Result<(Relation, Option<Relation>)> {
        let whole = self.table(ctx, &name.parts).map(|table| Relation { table, part: None });
        let part = match name.parts.split_last() {
            Some((last, table)) if name.may_be_part() => {
                let part = Some(name.part.as_ref().unwrap_or(last).clone());
                let table = self.table(ctx, table).ok().filter(|t| t.catalog.lake().is_some());
                table.map(|table| Relation { table, part })
            }
            _ => None,
        };
        match (whole, part) {
            (Ok(whole), part) if name.parts.len() == 2 => Ok((whole, part)),
            (Err(_), Some(part)) => Ok((part, None)),
            (whole, _) => Ok((whole?, None)),
        }
    }
}

fn too_long(parts: &[String], form: &str) -> Error {
    Error::invalid(format!("`{}` has too many parts for {form}", parts.join(".")))
}
