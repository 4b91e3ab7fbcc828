//! `MSCK REPAIR TABLE`: makes the metastore's partitions agree with the table's folders.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use lakeway_core::Result;
use lakeway_metastore::{Disposal, partition_name, partition_values};
use lakeway_storage::{Location, Storage};

use crate::selection::usual_spelling;
use crate::table::HiveTable;
use crate::write::{self, CONCURRENT_FOLDERS};
use crate::{spark, statistics};

/// Hive's clients add no more in one call.
const BATCH_SIZE: usize = 1000;

/// On any table, it first settles a write that was left unfinished.
pub(super) async fn repair(table: HiveTable, add: bool, drop: bool) -> Result<()> {
    write::recover(&table).await?;
    let (definition, metastore) = (&table.definition, &table.backend.metastore);
    if !definition.is_partitioned() {
        return Ok(());
    }
    let found = discover(&table).await?;
    let names = metastore.list_partition_names(&definition.name).await?;
    let gone = if drop { without_folder(&table, &names, &found).await? } else { Vec::new() };

    let mut taken: HashSet<String> = names.into_iter().collect();
    let new =
        found.iter().filter(|(values, _)| add && taken.insert(definition.partition_name(values)));
    let new: Vec<_> = new.map(|(values, at)| table.new_partition(values.clone(), at)).collect();
    for batch in new.chunks(BATCH_SIZE) {
        table.add_partitions(batch.to_vec()).await?;
    }
    metastore.drop_partitions(&definition.name, &gone, Disposal::Keep).await?;

    let mut record = definition.record.clone();
    if !(new.is_empty() && gone.is_empty()) {
        statistics::clear(&mut record.parameters);
    }
    if add && spark::has_unregistered_partitions(&record) {
        record.parameters.insert("spark.sql.partitionProvider".into(), "catalog".into());
    }
    if record == definition.record { Ok(()) } else { metastore.alter_table(record, None).await }
}

/// The values and folders of partitions, from the folders' names. As in Spark, other folders are
/// passed over.
async fn discover(table: &HiveTable) -> Result<Vec<(Vec<String>, Location)>> {
    let (definition, storage) = (&table.definition, &table.backend.storage);
    let mut found = vec![(Vec::new(), definition.location.clone())];
    for (position, key) in definition.columns.keys().iter().enumerate() {
        let named = partition_name([(key.spec.name.as_str(), "_")]).to_lowercase();
        let prefix = named.trim_end_matches('_');
        let listings = stream::iter(found).map(|(values, parent)| async move {
            storage.list_folders(&parent).await.map(|folders| (values, folders))
        });
        let listings: Vec<_> = listings.buffered(CONCURRENT_FOLDERS).try_collect().await?;
        found = Vec::new();
        for (values, folders) in listings {
            for folder in
                folders.into_iter().filter(|f| f.name().to_lowercase().starts_with(prefix))
            {
                let value = partition_values(folder.name())?.concat();
                if value.is_empty() || usual_spelling(definition, position, &value).is_err() {
                    tracing::warn!(%folder, "not a partition: its value is of the wrong type");
                } else {
                    found.push(([values.clone(), vec![value]].concat(), folder));
                }
            }
        }
    }
    Ok(found)
}

async fn without_folder(
    table: &HiveTable,
    names: &[String],
    found: &[(Vec<String>, Location)],
) -> Result<Vec<String>> {
    let found: HashSet<&Location> = found.iter().map(|(_, folder)| folder).collect();
    let mut checks = Vec::new();
    for (name, partition) in table.partitions(names.to_vec()).await? {
        let folder = Location::parse(&partition.storage.location.unwrap_or_default())?;
        if !found.contains(&folder) {
            checks.push(async move {
                exists(&table.backend.storage, &folder).await.map(|exists| (name, exists))
            });
        }
    }
    let checked: Vec<_> = stream::iter(checks).buffered(CONCURRENT_FOLDERS).try_collect().await?;
    Ok(checked.into_iter().filter(|(_, exists)| !exists).map(|(name, _)| name).collect())
}

/// A partition's location can also be one file.
async fn exists(storage: &Storage, location: &Location) -> Result<bool> {
    let Some(parent) = location.parent() else { return Ok(true) };
    let store = storage.store(location)?;
    let listing = store.list_with_delimiter(Some(parent.path())).await;
    let listing = listing.map_err(|error| lakeway_storage::storage_error(&parent, error))?;
    let files = listing.objects.iter().map(|file| &file.location);
    Ok(listing.common_prefixes.iter().chain(files).any(|path| path == location.path()))
}
