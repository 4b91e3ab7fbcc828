//! Iceberg tables in plain folders, as Java's `HadoopCatalog` lays them out. A commit creates the
//! next numbered metadata file, which only one writer can do.

mod versions;

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::TableUpdate;
use lakeway_core::{Error, ErrorKind, Result, ResultExt, SchemaChange, SchemaSpec, TableName, io};
use lakeway_storage::{Location, Storage};
use tokio::sync::OnceCell;
use uuid::Uuid;

use self::versions::{Version, Versions};
use super::outcome::{confirm, has_new_snapshot};
use super::{
    Backend, Directory, Kind, child, full_schema, missing, missing_schema, overtaken,
    schema_folder, schema_spec, taken, taken_schema,
};
use crate::definition::Definition;
use crate::reachable::check_owns_files;
use crate::state::TableState;

const CONCURRENT_LOOKS: usize = 16;

/// Stands for an empty schema in an object store, which has no folders.
const MARKER: &str = "_schema";

#[derive(Debug)]
pub(crate) struct HadoopBackend {
    warehouse: Location,
    storage: Arc<Storage>,
    commits_atomically: OnceCell<()>,
}

impl HadoopBackend {
    pub(crate) fn new(warehouse: Location, storage: Arc<Storage>) -> Self {
        Self { warehouse, storage, commits_atomically: OnceCell::new() }
    }

    fn folder(&self, name: &TableName) -> Result<Location> {
        child(&schema_folder(&self.warehouse, &name.schema)?, &name.table)
    }

    fn versions(&self, name: &TableName) -> Result<Versions<'_>> {
        Versions::new(&self.storage, &self.folder(name)?)
    }

    async fn is_table(&self, folder: &Location) -> Result<bool> {
        Ok(Versions::new(&self.storage, folder)?.current().await?.is_some())
    }

    /// The folders in `parent`, each with whether it is a table's.
    async fn children(&self, parent: &Location) -> Result<Vec<(Location, bool)>> {
        let folders = self.storage.list_folders(parent).await?;
        let look = |folder: Location| async move {
            self.is_table(&folder).await.map(|is_table| (folder, is_table))
        };
        stream::iter(folders).map(look).buffered(CONCURRENT_LOOKS).try_collect().await
    }

    async fn exists(&self, folder: &Location) -> Result<bool> {
        let Some(parent) = folder.parent() else { return Ok(true) };
        Ok(self.storage.list_folders(&parent).await?.contains(folder))
    }

    /// Whether `folder` is a table's, or lies in one.
    async fn is_within_table(&self, folder: &Location) -> Result<bool> {
        let upwards = std::iter::successors(Some(folder.clone()), Location::parent);
        for folder in upwards.take_while(|folder| *folder != self.warehouse).collect::<Vec<_>>() {
            if self.is_table(&folder).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn existing_schema(&self, schema: &str) -> Result<Location> {
        let folder = schema_folder(&self.warehouse, schema)?;
        let is_schema = self.exists(&folder).await? && !self.is_within_table(&folder).await?;
        if is_schema { Ok(folder) } else { Err(missing_schema(schema)) }
    }

    /// The folder of a new table. Dropping the table will delete it, so it must hold nothing but
    /// what an unfinished `CREATE` may have left.
    async fn free_folder(&self, name: &TableName) -> Result<Location> {
        self.existing_schema(&name.schema).await?;
        let folder = self.folder(name)?;
        if self.is_table(&folder).await? {
            return Err(taken(name));
        }
        let is_foreign = |(inner, is_table): &(Location, bool)| {
            *is_table || !["data", "metadata"].contains(&inner.name())
        };
        let files = self.storage.list(&folder).await?;
        let has_loose_file =
            files.iter().any(|file| file.location.parent().as_ref() == Some(&folder));
        if has_loose_file || self.children(&folder).await?.iter().any(is_foreign) {
            return Err(Error::invalid(format!("table `{name}`: {folder} holds other things")));
        }
        Ok(folder)
    }

    /// Some S3-compatible stores take the condition on a write and then ignore it.
    async fn check_commits_atomically(&self, name: &TableName) -> Result<()> {
        let probe = || async {
            if !self.warehouse.is_in_object_store() {
                return Ok(());
            }
            let file = self.folder(name)?.join(&format!("metadata/_probe-{}", Uuid::new_v4()))?;
            self.storage.create_new(&file, "first").await?;
            let second = self.storage.create_new(&file, "second").await;
            self.storage.delete(vec![file]).await?;
            match second {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
                Err(error) => Err(error),
                Ok(()) => Err(Error::unsupported(format!(
                    "{} cannot create a file atomically, so commits could overwrite each other; \
                     write through a `hive`, `jdbc` or `rest` catalog",
                    self.warehouse
                ))),
            }
        };
        self.commits_atomically.get_or_try_init(probe).await.copied()
    }

    /// Makes `next` the version after `base`'s.
    async fn publish(
        &self,
        name: &TableName,
        base: &TableState,
        mut next: TableState,
    ) -> Result<TableState> {
        if next.text("write.metadata.path").is_some() {
            return Err(Error::invalid(
                "a `hadoop` catalog's tables take no `write.metadata.path`",
            ));
        }
        self.check_commits_atomically(name).await?;
        let versions = self.versions(name)?;
        let previous = base.metadata_file.as_deref().map(Location::parse).transpose()?;
        let previous = previous.and_then(Version::of);
        let number = previous.as_ref().map_or(1, |version| version.number + 1);
        let lost = || if previous.is_some() { overtaken() } else { taken(name) };
        // This finds a rival under another suffix, and one whose old versions have been deleted.
        if versions.current().await? != previous {
            return Err(lost());
        }
        let (suffix, content) = next.encode().await?;
        let file = versions.file(number, suffix)?;
        let answer = self.storage.create_new(&file, content.clone()).await;
        let answer = answer.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => lost(),
            _ => error,
        });
        let has_landed = || async {
            Ok(versions.find(number).await?.is_some() && self.storage.read(&file).await? == content)
        };
        confirm(answer, has_landed).await?;
        next.metadata_file = Some(file.to_string());
        if let Some(previous) = previous {
            self.check_follows(&versions, previous.number, base, &next).await?;
        }
        if let Err(error) = versions.write_hint(number).await {
            tracing::warn!(%error, "the version hint is behind");
        }
        Ok(next)
    }

    /// The new version's name may have been free only because its first holder was deleted: with
    /// the table, or as an old version. Then the version before it has gone too.
    async fn check_follows(
        &self,
        versions: &Versions<'_>,
        previous: u64,
        base: &TableState,
        next: &TableState,
    ) -> Result<()> {
        let follows = async {
            if versions.find(previous).await?.is_some() {
                return Ok(true);
            }
            let newest = versions.all().await?.pop().filter(|newest| newest.number > previous + 1);
            if let Some(newest) = newest {
                let current = TableState::read(&self.storage, &newest.file.to_string()).await?;
                if has_new_snapshot(&current, base, next) {
                    return Ok(true);
                }
            }
            let stray = next.metadata_file.iter().map(|file| Location::parse(file));
            self.storage.delete(stray.collect::<Result<_>>()?).await.map(|()| false)
        };
        match follows.await {
            Ok(true) => Ok(()),
            Ok(false) => Err(overtaken()),
            Err(error) => Err(error.with_kind(ErrorKind::CommitUnknown).context(
                "the commit was written, but cannot be checked; look at the table before writing again",
            )),
        }
    }
}

fn only_a_folder(schema: &str) -> Error {
    Error::unsupported(format!(
        "schema `{schema}`: in a `hadoop` catalog it is only a folder, with no comment, properties \
         or location of its own"
    ))
}

#[async_trait]
impl Directory for HadoopBackend {
    async fn list_schemas(&self, levels: usize) -> Result<Vec<String>> {
        let (mut schemas, mut unvisited) = (Vec::new(), vec![self.warehouse.clone()]);
        while let Some(parent) = unvisited.pop() {
            for (folder, is_table) in self.children(&parent).await? {
                // A dot would be read as a level.
                if !is_table && !folder.name().contains('.') {
                    let path = folder.relative_to(&self.warehouse).unwrap_or_default();
                    schemas.push(path.replace('/', "."));
                    if path.split('/').count() < levels {
                        unvisited.push(folder);
                    }
                }
            }
        }
        Ok(schemas)
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        let location = self.existing_schema(schema).await?.to_string();
        Ok(schema_spec([("location".into(), location)].into()))
    }

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()> {
        let folder = schema_folder(&self.warehouse, schema)?;
        if spec != SchemaSpec::default() {
            return Err(only_a_folder(schema));
        } else if self.is_within_table(&folder).await? {
            return Err(Error::invalid(format!("schema `{schema}` would be in a table's folder")));
        } else if self.exists(&folder).await? {
            return Err(taken_schema(schema));
        }
        let marker = folder.join(MARKER)?;
        self.storage.write(&marker, "").await?;
        if folder.is_in_object_store() { Ok(()) } else { self.storage.delete(vec![marker]).await }
    }

    async fn alter_schema(&self, schema: &str, _: SchemaChange) -> Result<()> {
        self.existing_schema(schema).await?;
        Err(only_a_folder(schema))
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        let folder = self.existing_schema(schema).await?;
        let marker = folder.join(MARKER)?;
        let files = self.storage.list(&folder).await?;
        if files.iter().any(|file| file.location != marker)
            || !self.storage.list_folders(&folder).await?.is_empty()
        {
            return Err(full_schema(schema));
        }
        self.storage.delete(vec![marker]).await?;
        // Neither way deletes what another writer has put there since.
        match folder.local_path() {
            Some(path) => {
                io::run_blocking(|| std::fs::remove_dir(path).map_err(Error::failed)).await
            }
            None => self.storage.delete(vec![folder.clone()]).await,
        }
        .context(|| &folder)?;
        if self.exists(&folder).await? {
            return Err(Error::unsupported(format!(
                "schema `{schema}` is kept by another program's marker at {folder}/; drop it there"
            )));
        }
        Ok(())
    }

    async fn list(&self, schema: &str) -> Result<Vec<(String, Kind)>> {
        let children = self.children(&self.existing_schema(schema).await?).await?;
        let tables = children.into_iter().filter(|(_, is_table)| *is_table);
        Ok(tables.map(|(folder, _)| (folder.name().to_owned(), Kind::Table)).collect())
    }

    async fn kind(&self, name: &TableName) -> Result<Option<Kind>> {
        Ok(self.is_table(&self.folder(name)?).await?.then_some(Kind::Table))
    }

    async fn rename(&self, _: Kind, from: &TableName, _: &TableName) -> Result<()> {
        Err(Error::unsupported(format!(
            "table `{from}` cannot be renamed: in a `hadoop` catalog its name is its folder"
        )))
    }

    /// The folder is the catalog's only record of the table, so it goes, as in Spark.
    async fn forget(&self, _: Kind, name: &TableName) -> Result<()> {
        check_owns_files(&self.load(name).await?).context(|| {
            format!("table `{name}`: a `hadoop` catalog drops a table with its folder")
        })?;
        // Oldest first, so that a drop that is cut short never brings back an earlier state.
        for version in self.versions(name)?.all().await? {
            self.storage.delete(vec![version.file]).await?;
        }
        self.storage.delete_folder(&self.folder(name)?).await
    }

    async fn close(&self) {
        self.storage.close();
    }
}

#[async_trait]
impl Backend for HadoopBackend {
    async fn load(&self, name: &TableName) -> Result<TableState> {
        let table = || format!("table `{name}`");
        let current = self.versions(name)?.current().await.context(table)?;
        let file = current.ok_or_else(|| missing(Kind::Table, name))?.file;
        TableState::read(&self.storage, &file.to_string()).await.context(table)
    }

    async fn stage(&self, name: &TableName, definition: Definition) -> Result<TableState> {
        let folder = self.free_folder(name).await?;
        if definition.location.as_ref().is_some_and(|location| *location != folder) {
            return Err(Error::invalid(format!(
                "table `{name}`: in a `hadoop` catalog its LOCATION is {folder}"
            )));
        }
        self.check_commits_atomically(name).await?;
        definition.stage(&folder.to_string(), &self.storage)
    }

    async fn commit(
        &self,
        name: &TableName,
        base: &TableState,
        updates: Vec<TableUpdate>,
    ) -> Result<TableState> {
        let next = base.updated(updates)?;
        if next.metadata.location() != base.metadata.location() {
            return Err(Error::invalid("a `hadoop` catalog's tables cannot be moved"));
        }
        self.publish(name, base, next).await
    }

    async fn register(&self, name: &TableName, metadata_file: &str) -> Result<TableState> {
        self.free_folder(name).await?;
        let state = TableState::read(&self.storage, metadata_file).await?;
        self.publish(name, &TableState { metadata_file: None, ..state.clone() }, state).await
    }
}
