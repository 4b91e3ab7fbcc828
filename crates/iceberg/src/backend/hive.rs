//! Iceberg tables in a Hive metastore, committed under the protocol of Java's `HiveCatalog`.

use std::sync::Arc;

use async_trait::async_trait;
use lakeway_core::{Error, ErrorKind, Result, ResultExt, SchemaChange, SchemaSpec, TableName};
use lakeway_metastore::{Metastore, Table, TableLock, default_table_location};
use lakeway_storage::{Location, Storage};

use super::hive_entry::{METADATA_LOCATION, kind_of, point_to, point_to_view};
use super::outcome::{confirm, table_reached, view_reached};
use super::pointers::Pointers;
use super::{Directory, Kind, overtaken, taken};
use crate::state::TableState;
use crate::view::ViewState;

#[derive(Debug)]
pub(crate) struct HiveBackend {
    pub(crate) metastore: Arc<dyn Metastore>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) warehouse: Option<Location>,
}

impl HiveBackend {
    async fn entry(&self, kind: Kind, name: &TableName) -> Result<Table> {
        let entry = self.metastore.get_table(name).await?;
        let other = || Error::not_found(format!("`{name}` is not an Iceberg {kind}"));
        Some(entry).filter(|entry| kind_of(entry) == Some(kind)).ok_or_else(other)
    }

    /// Makes `edit` to the entry if it still points at `previous`, or to a new one. The outer error
    /// is one from before anything was sent.
    async fn send(
        &self,
        (kind, name): (Kind, &TableName),
        previous: Option<&str>,
        lock: Option<&dyn TableLock>,
        edit: impl FnOnce(&mut Table) + Send,
    ) -> Result<Result<()>> {
        let mut entry = match previous {
            Some(_) => self.entry(kind, name).await?,
            None => Table::new(name),
        };
        if entry.parameter(METADATA_LOCATION) != previous {
            return Err(overtaken());
        }
        edit(&mut entry);
        if let Some(lock) = lock {
            lock.ensure_held().await?;
        }
        let Some(file) = previous else { return Ok(self.metastore.create_table(entry).await) };
        Ok(match self.metastore.alter_table(entry.clone(), Some((METADATA_LOCATION, file))).await {
            // Some servers cannot make that check. Under the lock, the one above is enough.
            Err(error) if error.kind() == ErrorKind::Unsupported && lock.is_some() => {
                self.metastore.alter_table(entry, None).await
            }
            answer => answer,
        })
    }
}

#[async_trait]
impl Directory for HiveBackend {
    fn address(&self) -> Option<String> {
        Some(self.metastore.address())
    }

    fn ignores_case(&self) -> bool {
        true
    }

    async fn list_schemas(&self, _: usize) -> Result<Vec<String>> {
        self.metastore.list_databases().await
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        lakeway_metastore::describe_schema(&*self.metastore, schema).await
    }

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()> {
        lakeway_metastore::create_schema(&*self.metastore, self.warehouse.as_ref(), schema, spec)
            .await
    }

    async fn alter_schema(&self, schema: &str, change: SchemaChange) -> Result<()> {
        lakeway_metastore::alter_schema(&*self.metastore, schema, change).await
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        self.metastore.drop_database(schema).await
    }

    async fn list(&self, schema: &str) -> Result<Vec<(String, Kind)>> {
        let names = self.metastore.list_tables(schema).await?;
        let entries = self.metastore.get_tables(schema, &names).await?.into_iter();
        Ok(entries.filter_map(|entry| kind_of(&entry).map(|kind| (entry.name, kind))).collect())
    }

    async fn kind(&self, name: &TableName) -> Result<Option<Kind>> {
        Ok(self.metastore.get_table(name).await.if_found()?.as_ref().and_then(kind_of))
    }

    async fn rename(&self, kind: Kind, from: &TableName, to: &TableName) -> Result<()> {
        // The whole entry is written back, so a commit must not come in between.
        let lock = self.metastore.lock_table(from).await?;
        let rename = async {
            let entry = self.entry(kind, from).await?;
            let renamed = Table { database: to.schema.clone(), name: to.table.clone(), ..entry };
            self.metastore.rename_table(from, renamed).await
        };
        let outcome = rename.await;
        lock.release().await;
        outcome
    }

    async fn forget(&self, kind: Kind, name: &TableName) -> Result<()> {
        self.entry(kind, name).await?;
        self.metastore.drop_table(name, false).await
    }

    async fn close(&self) {
        self.metastore.close().await;
        self.storage.close();
    }
}

#[async_trait]
impl Pointers for HiveBackend {
    fn storage(&self) -> &Arc<Storage> {
        &self.storage
    }

    async fn metadata_file(&self, kind: Kind, name: &TableName) -> Result<String> {
        let file = self.entry(kind, name).await?.parameters.remove(METADATA_LOCATION);
        file.ok_or_else(|| {
            Error::corrupt(format!("{kind} `{name}`: the metastore has no `{METADATA_LOCATION}`"))
        })
    }

    async fn free_location(&self, name: &TableName) -> Result<String> {
        if self.metastore.get_table(name).await.if_found()?.is_some() {
            return Err(taken(name));
        }
        let warehouse = self.warehouse.as_ref().map(Location::to_string);
        default_table_location(&*self.metastore, warehouse.as_deref(), name).await
    }

    async fn swap(&self, name: &TableName, base: &TableState, next: &TableState) -> Result<()> {
        // All writers of a table must agree on this, so the stored value decides.
        let needs_lock = base.property("engine.hive.lock-enabled")?.unwrap_or(true);
        let lock = if needs_lock { Some(self.metastore.lock_table(name).await?) } else { None };
        let swap = async {
            let edit = |entry: &mut Table| point_to(entry, base, next);
            let previous = base.metadata_file.as_deref();
            let answer = self.send((Kind::Table, name), previous, lock.as_deref(), edit).await?;
            confirm(answer, || table_reached(self, name, base, next)).await
        };
        let outcome = swap.await;
        if let Some(lock) = lock {
            lock.release().await;
        }
        outcome
    }

    async fn swap_view(
        &self,
        name: &TableName,
        base: Option<&ViewState>,
        next: &ViewState,
    ) -> Result<()> {
        let lock = self.metastore.lock_table(name).await?;
        let swap = async {
            let edit = |entry: &mut Table| point_to_view(entry, base, next);
            let previous = base.map(|base| base.metadata_file.as_str());
            let answer = self.send((Kind::View, name), previous, Some(&*lock), edit).await?;
            confirm(answer, || view_reached(self, name, next)).await
        };
        let outcome = swap.await;
        lock.release().await;
        outcome
    }
}
