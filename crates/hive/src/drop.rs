//! `DROP TABLE`, and which files go with a table or a partition.
//!
//! The metastore deletes them, with its own trash and the folder markers that it left in an object
//! store. But it would take another table's files too, so it is asked only when there are none.

use std::collections::BTreeSet;

use lakeway_core::{Result, ResultExt, TableName};
use lakeway_metastore::{Disposal, Table, partition_name};
use lakeway_storage::Location;

use crate::catalog::Backend;
use crate::{format, spark, view, write};

/// Bounds the memory that a table of many partitions takes.
const PARTITIONS_AT_ONCE: usize = 3000;

/// The caller holds the table's lock.
pub(crate) async fn drop_table(backend: &Backend, name: &TableName, purge: bool) -> Result<()> {
    let record = backend.metastore.get_table(name).await?;
    let label = || format!("table `{name}`");
    if !view::is_view(&record) {
        format::check_is_hive_table(&record).context(label)?;
    }
    let metastore = &backend.metastore;
    let Some(folder) = own_folder(backend, &record).await.context(label)? else {
        return metastore.drop_table(name, false).await;
    };
    if !record.partition_keys.is_empty() {
        let outside = partitions_outside(backend, &record, &folder).await?;
        metastore.drop_partitions(name, &outside, Disposal::Keep).await?;
    }
    let disposal = disposal(&record, purge);
    match disposal {
        Disposal::Purge => metastore.purge_table(name).await?,
        _ => metastore.drop_table(name, true).await?,
    }
    delete_if_external(backend, &record, &[folder], disposal).await.context(label)
}

/// The table's folder, if that is to go with it.
async fn own_folder(backend: &Backend, record: &Table) -> Result<Option<Location>> {
    let Some(location) = record.storage.location.as_ref().filter(|_| record.owns_files()) else {
        return Ok(None);
    };
    let folder = Location::parse(location)?;
    let is_shared = Neighbours::of(backend, record, &folder).await?.share(&folder);
    Ok((!is_shared).then_some(folder))
}

async fn partitions_outside(
    backend: &Backend,
    record: &Table,
    folder: &Location,
) -> Result<Vec<String>> {
    let (metastore, name) = (&backend.metastore, record.table_name());
    let mut outside = Vec::new();
    for names in metastore.list_partition_names(&name).await?.chunks(PARTITIONS_AT_ONCE) {
        for partition in metastore.get_partitions(&name, names).await? {
            let location = partition.storage.location.and_then(|at| Location::parse(&at).ok());
            if location.is_none_or(|location| location.relative_to(folder).is_none()) {
                let keys = record.partition_keys.iter().map(|key| key.name.as_str());
                outside.push(partition_name(keys.zip(partition.values.iter().map(String::as_str))));
            }
        }
    }
    Ok(outside)
}

pub(crate) fn disposal(record: &Table, purge: bool) -> Disposal {
    if purge || write::skips_trash(record) { Disposal::Purge } else { Disposal::Trash }
}

/// Deletes the folders of what has been dropped, as metastores before Hive 4 do not for
/// `external.table.purge`.
pub(crate) async fn delete_if_external(
    backend: &Backend,
    record: &Table,
    folders: &[Location],
    disposal: Disposal,
) -> Result<()> {
    let storage = &backend.storage;
    let deleted = async {
        for folder in folders.iter().filter(|_| record.is_external()) {
            // A local listing follows links out of the folder, and there is no local trash.
            if disposal == Disposal::Trash && folder.local_path().is_none() {
                let files = storage.list(folder).await?;
                storage.trash(files.into_iter().map(|file| file.location).collect()).await?;
            }
            storage.delete_folder(folder).await?;
        }
        Ok::<_, lakeway_core::Error>(())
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
