//! Iceberg tables whose pointers are rows in PostgreSQL, MySQL or SQLite, shared with Java's
//! `JdbcCatalog`. A commit is one `UPDATE` that holds only while the row points at its base.

mod sql;
mod tables;

use std::sync::Arc;

use async_trait::async_trait;
use lakeway_core::{Error, ErrorKind, Properties, Result, SchemaChange, SchemaSpec, TableName};
use lakeway_storage::{Location, Storage};

use self::tables::Tables;
use super::outcome::{confirm, table_reached, view_reached};
use super::pointers::Pointers;
use super::{
    Directory, Kind, child, full_schema, missing, missing_schema, namespace_properties,
    schema_folder, schema_spec, taken, taken_schema,
};
use crate::state::TableState;
use crate::view::ViewState;

/// The property whose row keeps a namespace that has nothing else.
const EXISTS: &str = "exists";

#[derive(Debug)]
pub(crate) struct JdbcBackend {
    tables: Tables,
    warehouse: Location,
    storage: Arc<Storage>,
}

impl JdbcBackend {
    pub(crate) fn new(
        properties: &Properties,
        warehouse: Location,
        storage: Arc<Storage>,
    ) -> Result<Self> {
        Ok(Self { tables: Tables::new(properties)?, warehouse, storage })
    }
}

fn check_unreserved(key: &str) -> Result<()> {
    let reserved =
        || Error::invalid(format!("the schema property `{EXISTS}` is the catalog's own"));
    if key.eq_ignore_ascii_case(EXISTS) { Err(reserved()) } else { Ok(()) }
}

#[async_trait]
impl Directory for JdbcBackend {
    async fn list_schemas(&self, _: usize) -> Result<Vec<String>> {
        Ok(self.tables.namespaces().await?.into_iter().collect())
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        let mut properties = self.tables.properties(schema).await?;
        if properties.is_empty() && !self.tables.namespaces().await?.contains(schema) {
            return Err(missing_schema(schema));
        }
        properties.remove(EXISTS);
        let mut spec = schema_spec(properties);
        if spec.location.is_none() {
            spec.location = Some(schema_folder(&self.warehouse, schema)?.to_string());
        }
        Ok(spec)
    }

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()> {
        schema_folder(&self.warehouse, schema)?;
        if self.tables.namespaces().await?.contains(schema) {
            return Err(taken_schema(schema));
        }
        let properties = namespace_properties(spec)?;
        properties.keys().try_for_each(|key| check_unreserved(key))?;
        let rows = properties.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let rows: Vec<_> = rows.chain([(EXISTS, "true")]).collect();
        match self.tables.add_properties(schema, &rows).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(taken_schema(schema)),
            outcome => outcome,
        }
    }

    async fn alter_schema(&self, schema: &str, change: SchemaChange) -> Result<()> {
        self.describe_schema(schema).await?;
        // Or the schema would go with its last property.
        self.tables.set_property(schema, EXISTS, "true").await?;
        let edits: Vec<_> = match &change {
            SchemaChange::SetProperties(set) => set.iter().map(|(k, v)| (k, Some(v))).collect(),
            SchemaChange::RemoveProperties(keys) => keys.iter().map(|key| (key, None)).collect(),
        };
        edits.iter().try_for_each(|(key, _)| check_unreserved(key))?;
        for (key, value) in edits {
            match value {
                Some(value) => self.tables.set_property(schema, key, value).await?,
                None => self.tables.remove_properties(schema, Some(key)).await?,
            }
        }
        Ok(())
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        let (all, inside) = (self.tables.namespaces().await?, format!("{schema}."));
        if !self.list(schema).await?.is_empty() || all.iter().any(|name| name.starts_with(&inside))
        {
            return Err(full_schema(schema));
        }
        self.tables.remove_properties(schema, None).await
    }

    async fn list(&self, schema: &str) -> Result<Vec<(String, Kind)>> {
        let entries = self.tables.entries(schema).await?;
        if entries.is_empty() {
            self.describe_schema(schema).await?;
        }
        Ok(entries.into_iter().map(|entry| (entry.name, entry.kind)).collect())
    }

    async fn kind(&self, name: &TableName) -> Result<Option<Kind>> {
        Ok(self.tables.entry(name).await?.map(|entry| entry.kind))
    }

    async fn rename(&self, kind: Kind, from: &TableName, to: &TableName) -> Result<()> {
        self.tables.rename(kind, from, to).await
    }

    async fn forget(&self, kind: Kind, name: &TableName) -> Result<()> {
        self.tables.remove(kind, name).await
    }

    async fn close(&self) {
        self.tables.sql.close().await;
        self.storage.close();
    }
}

#[async_trait]
impl Pointers for JdbcBackend {
    fn storage(&self) -> &Arc<Storage> {
        &self.storage
    }

    async fn metadata_file(&self, kind: Kind, name: &TableName) -> Result<String> {
        let entry = self.tables.entry(name).await?.filter(|entry| entry.kind == kind);
        let file = entry.ok_or_else(|| missing(kind, name))?.metadata_file;
        file.ok_or_else(|| Error::corrupt(format!("{kind} `{name}` has no metadata file")))
    }

    async fn free_location(&self, name: &TableName) -> Result<String> {
        if self.tables.entry(name).await?.is_some() {
            return Err(taken(name));
        }
        let schema = self.describe_schema(&name.schema).await?.location.unwrap_or_default();
        Ok(child(&Location::parse(&schema)?, &name.table)?.to_string())
    }

    async fn swap(&self, name: &TableName, base: &TableState, next: &TableState) -> Result<()> {
        let file = next.metadata_file.as_deref().unwrap_or_default();
        let answer =
            self.tables.point((Kind::Table, name), base.metadata_file.as_deref(), file).await;
        confirm(answer, || table_reached(self, name, base, next)).await
    }

    async fn make_room_for_views(&self) -> Result<()> {
        self.tables.make_room_for_views().await
    }

    async fn swap_view(
        &self,
        name: &TableName,
        base: Option<&ViewState>,
        next: &ViewState,
    ) -> Result<()> {
        let previous = base.map(|base| base.metadata_file.as_str());
        let answer = self.tables.point((Kind::View, name), previous, &next.metadata_file).await;
        confirm(answer, || view_reached(self, name, next)).await
    }
}
