//! Where a catalog keeps the pointers to its tables' current metadata.

mod hadoop;
mod hive;
mod hive_entry;
#[cfg(feature = "jdbc")]
pub(crate) mod jdbc;
mod outcome;
mod pointers;
pub(crate) mod rest;

use std::collections::BTreeMap;
use std::fmt::{self, Debug, Display};

use async_trait::async_trait;
use iceberg::TableUpdate;
use lakeway_core::{Error, Result, SchemaChange, SchemaSpec, TableName};
use lakeway_storage::Location;

pub(crate) use self::hadoop::HadoopBackend;
pub(crate) use self::hive::HiveBackend;
use crate::definition::Definition;
use crate::state::TableState;
use crate::view::{NextView, ViewState};

/// Tables and views share their names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Table,
    View,
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Table { "table" } else { "view" })
    }
}

/// A catalog's names. The calls on schemas are as in
/// [`Catalog`](lakeway_core::Catalog); a nested namespace is a schema with dots in its name.
#[async_trait]
pub(crate) trait Directory: Debug + Send + Sync {
    /// As in [`Inventory`](lakeway_core::Inventory).
    fn address(&self) -> Option<String> {
        None
    }

    /// Whether it matches names without case by itself.
    fn ignores_case(&self) -> bool {
        false
    }

    /// It may leave out those with more than `levels` parts to their names.
    async fn list_schemas(&self, levels: usize) -> Result<Vec<String>>;

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec>;

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()>;

    async fn alter_schema(&self, schema: &str, change: SchemaChange) -> Result<()>;

    async fn drop_schema(&self, schema: &str) -> Result<()>;

    /// Only Iceberg's tables and views, in any order.
    async fn list(&self, schema: &str) -> Result<Vec<(String, Kind)>>;

    /// What has this name, if it is Iceberg's. It works for a table whose files are damaged.
    async fn kind(&self, name: &TableName) -> Result<Option<Kind>>;

    /// Gives a table or a view another name, and leaves its files where they are.
    async fn rename(&self, kind: Kind, from: &TableName, to: &TableName) -> Result<()>;

    /// Forgets a table or a view, and leaves its files unless they are all there is to it.
    async fn forget(&self, kind: Kind, name: &TableName) -> Result<()>;

    async fn drop_table(&self, name: &TableName) -> Result<()> {
        self.forget(Kind::Table, name).await
    }

    async fn close(&self);
}

/// The calls in which Iceberg's catalogs differ: those on names, and these on metadata.
#[async_trait]
pub(crate) trait Backend: Directory {
    /// The table's current state. A view, or a table of another format, is `NotFound`.
    async fn load(&self, name: &TableName) -> Result<TableState>;

    /// The state of a table that does not exist yet, to write files for and then to commit.
    /// `AlreadyExists` if the name is taken.
    async fn stage(&self, name: &TableName, definition: Definition) -> Result<TableState>;

    /// Makes `updates` to `base` current, or creates the table if `base` is staged.
    ///
    /// `Conflict` if another commit came first. `CommitUnknown` whenever it may have landed: after
    /// any other error the caller deletes its files.
    async fn commit(
        &self,
        name: &TableName,
        base: &TableState,
        updates: Vec<TableUpdate>,
    ) -> Result<TableState>;

    /// Enters the table whose current metadata is in `metadata_file`. `AlreadyExists` if the name is
    /// taken.
    async fn register(&self, name: &TableName, metadata_file: &str) -> Result<TableState>;

    /// A view's current state. Anything else is `NotFound`.
    async fn load_view(&self, name: &TableName) -> Result<ViewState> {
        Err(missing(Kind::View, name))
    }

    /// Where a new view goes; empty if the server decides. `AlreadyExists` if the name is known to
    /// be taken.
    async fn stage_view(&self, name: &TableName) -> Result<String> {
        Err(no_views(name))
    }

    /// Makes `next` current in place of `base`, or creates the view. Its errors are as those of
    /// [`commit`](Self::commit).
    async fn commit_view(
        &self,
        name: &TableName,
        _base: Option<&ViewState>,
        _next: NextView,
    ) -> Result<()> {
        Err(no_views(name))
    }
}

pub(crate) fn missing(kind: Kind, name: &TableName) -> Error {
    Error::not_found(format!("{kind} `{name}` does not exist"))
}

pub(crate) fn taken(name: &TableName) -> Error {
    Error::already_exists(format!("table or view `{name}` already exists"))
}

fn missing_schema(schema: &str) -> Error {
    Error::not_found(format!("schema `{schema}` does not exist"))
}

fn taken_schema(schema: &str) -> Error {
    Error::already_exists(format!("schema `{schema}` already exists"))
}

fn full_schema(schema: &str) -> Error {
    Error::invalid(format!("schema `{schema}` is not empty; drop what is in it first"))
}

fn no_views(name: &TableName) -> Error {
    Error::unsupported(format!("view `{name}`: this catalog keeps no views"))
}

fn overtaken() -> Error {
    Error::conflict("another writer committed first")
}

/// The folder called `name` directly in `parent`.
fn child(parent: &Location, name: &str) -> Result<Location> {
    if name.contains('/') {
        return Err(Error::invalid(format!("`{name}` names a folder, so it cannot hold a slash")));
    }
    parent.join(name)
}

/// A folder in `warehouse` for each level of `schema`.
fn schema_folder(warehouse: &Location, schema: &str) -> Result<Location> {
    schema.split('.').try_fold(warehouse.clone(), |parent, level| child(&parent, level))
}

/// A namespace keeps its comment and its location among its properties.
fn schema_spec(mut properties: BTreeMap<String, String>) -> SchemaSpec {
    let (comment, location) = (properties.remove("comment"), properties.remove("location"));
    SchemaSpec { comment, location, properties }
}

fn namespace_properties(spec: SchemaSpec) -> Result<BTreeMap<String, String>> {
    let mut properties = spec.properties;
    properties.extend(spec.comment.map(|comment| ("comment".into(), comment)));
    let location = spec.location.as_deref().map(Location::parse).transpose()?;
    properties.extend(location.map(|location| ("location".into(), location.to_string())));
    Ok(properties)
}
