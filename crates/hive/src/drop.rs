//! `DROP TABLE`, and which files go with a table or a partition.
//!
//! The metastore is never asked to delete files. It would take any other table's that lie in the
//! folder or at a partition's location, and before Hive 4 it ignores `external.table.purge`.

use std::collections::BTreeSet;

use lakeway_core::{Result, ResultExt, TableName};
use lakeway_metastore::Table;
use lakeway_storage::Location;

use crate::catalog::Backend;
use crate::{format, spark, view, write};

/// The caller holds the table's lock.
pub(crate) async fn drop_table(backend: &Backend, name: &TableName, purge: bool) -> Result<()> {
    let record = backend.metastore.get_table(name).await?;
    let label = || format!("table `{name}`");
    if !view::is_view(&record) {
        format::check_is_hive_table(&record).context(label)?;
    }
    let mut owned = None;
    if record.owns_files()
        && let Some(location) = &record.storage.location
    {
        let folder = Location::parse(location).context(label)?;
        // Storage that cannot be opened is refused while the table still names its files.
        backend.storage.store(&folder).context(label)?;
        let neighbours = Neighbours::of(backend, &record, &folder).await.context(label)?;
        owned = Some(folder).filter(|folder| !neighbours.share(folder));
    }
    backend.metastore.drop_table(name, false).await?;
    match owned {
        Some(folder) => delete_folder(backend, &record, &folder, purge).await.context(label),
        None => Ok(()),
    }
}

/// Deletes the folder of a table or partition that has been dropped.
pub(crate) async fn delete_folder(
    backend: &Backend,
    record: &Table,
    folder: &Location,
    purge: bool,
) -> Result<()> {
    let storage = &backend.storage;
    let deleted = async {
        // A local listing follows links out of the folder, and there is no local trash.
        if !purge && !write::skips_trash(record) && folder.local_path().is_none() {
            let files = storage.list(folder).await?;
            storage.trash(files.into_iter().map(|file| file.location).collect()).await?;
        }
        storage.delete_folder(folder).await
    };
    deleted.await.context(|| "it was dropped, but some of its files remain")
}

/// The folders of the other tables and schemas that lie in a table's folder.
pub(crate) struct Neighbours(Vec<(String, Location)>);

impl Neighbours {
    /// Searches the table's schema, and any whose usual folder, `<schema>.db`, is on the path.
    pub(crate) async fn of(backend: &Backend, record: &Table, folder: &Location) -> Result<Self> {
        let path = folder.path().as_ref().to_lowercase();
        let mut schemas: BTreeSet<&str> =
            path.split('/').filter_map(|part| part.strip_suffix(".db")).collect();
        schemas.insert(&record.database);

        let metastore = &backend.metastore;
        let mut inside = Vec::new();
        let mut note = |name: String, location: Option<&str>| {
            let location = location.and_then(|location| Location::parse(location).ok());
            let location = location.filter(|location| location.relative_to(folder).is_some());
            inside.extend(location.map(|location| (name, location)));
        };
        for schema in schemas {
            let Some(database) = metastore.get_database(schema).await.if_found()? else { continue };
            note(database.name, database.location.as_deref());
            let mut names = metastore.list_tables(schema).await?;
            names.retain(|name| (schema, name) != (&record.database, &record.name));
            for other in metastore.get_tables(schema, &names).await? {
                note(other.table_name().to_string(), spark::location(&other));
            }
        }
        Ok(Self(inside))
    }

    /// Whether one of them may have files in `folder`, which must then stay.
    pub(crate) fn share(&self, folder: &Location) -> bool {
        let overlaps = |(_, other): &&(String, Location)| {
            other.relative_to(folder).is_some() || folder.relative_to(other).is_some()
        };
        let user = self.0.iter().find(overlaps);
        user.inspect(|(name, _)| tracing::warn!(%folder, "files stay, as `{name}` uses them"))
            .is_some()
    }
}
