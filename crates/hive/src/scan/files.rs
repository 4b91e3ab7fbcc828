//! Which files hold a table's rows.

use std::collections::BTreeMap;

use datafusion::catalog::Session;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use futures::{StreamExt, TryStreamExt, stream};
use lakeway_core::{Error, Result};
use lakeway_formats::{Clock, ScanFile};
use lakeway_metastore::partition_values;
use lakeway_storage::{FileInfo, Location, Storage, storage_error};
use object_store::ObjectStoreExt;

use super::named::named;
use super::prune::prune;
use crate::table::HiveTable;
use crate::{partition, spark};

const CONCURRENT_LISTINGS: usize = 32;

/// A partition's values, and its files.
type Listed = (Vec<String>, Vec<ScanFile>);

/// What a scan is to read.
pub(crate) struct Selected {
    pub(crate) files: Vec<ScanFile>,
    pub(crate) partitions_read: usize,
    pub(crate) partitions_skipped: usize,
}

/// The files of the partitions that `filters` leave, listed afresh.
pub(crate) async fn select(
    table: &HiveTable,
    session: &dyn Session,
    filters: &[Expr],
) -> Result<Selected> {
    let definition = &table.definition;
    let clock = Clock::of_session(session.config_options())?;
    if !definition.is_partitioned() {
        let files = list_folder(table, &definition.location).await?.into_iter();
        let scanned = |file| ScanFile { clock, ..ScanFile::new(file, definition.format.clone()) };
        let files = files.map(scanned).collect();
        return Ok(Selected { files, partitions_read: 0, partitions_skipped: 0 });
    }
    let (count, partitions) = if spark::has_unregistered_partitions(&definition.record) {
        let all = discover(table).await?;
        (all.len(), prune(session, &definition.key_schema, filters, all)?)
    } else {
        let names = match named(definition, filters) {
            Some(names) => names,
            None => table.backend.metastore.list_partition_names(&definition.name).await?,
        };
        (names.len(), list_registered(table, session, filters, names).await?)
    };
    let (texts, files): (Vec<_>, Vec<_>) = partitions.into_iter().unzip();
    let values = partition::parse_in(clock, &definition.key_schema, &texts)?;
    let mut selected = Vec::new();
    for (row, files) in files.into_iter().enumerate() {
        let constants = (definition.columns.stored_count..).zip(values.columns());
        let constants: Vec<_> = constants
            .map(|(position, values)| Ok((position, ScalarValue::try_from_array(values, row)?)))
            .collect::<Result<_>>()?;
        selected.extend(files.into_iter().map(|file| ScanFile {
            constants: constants.clone(),
            clock,
            ..file
        }));
    }
    let (partitions_read, partitions_skipped) = (texts.len(), count - texts.len());
    Ok(Selected { files: selected, partitions_read, partitions_skipped })
}

/// Prunes by name, so that only the partitions that are needed are fetched and listed.
async fn list_registered(
    table: &HiveTable,
    session: &dyn Session,
    filters: &[Expr],
    names: Vec<String>,
) -> Result<Vec<Listed>> {
    let (definition, metastore) = (&table.definition, &table.backend.metastore);
    let candidates = names.into_iter().map(|name| Ok((partition_values(&name)?, name)));
    let kept = prune(session, &definition.key_schema, filters, candidates.collect::<Result<_>>()?)?;
    let (mut wanted, names): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
    wanted.sort_unstable();

    let mut partitions = metastore.get_partitions(&definition.name, &names).await?;
    // The metastore's database may compare names without case or trailing spaces, and so return
    // partitions that were not asked for, or one twice.
    partitions.retain(|partition| wanted.binary_search(&partition.values).is_ok());
    partitions.sort_unstable_by(|one, other| one.values.cmp(&other.values));
    partitions.dedup_by(|one, other| one.values == other.values);

    let listings = stream::iter(partitions).map(|partition| async move {
        let format = definition.partition_format(&partition)?;
        let files = list_folder(table, &definition.partition_folder(&partition)?).await?;
        let files = files.into_iter().map(|file| ScanFile::new(file, format.clone())).collect();
        Ok((partition.values, files))
    });
    listings.buffered(CONCURRENT_LISTINGS).try_collect().await
}

/// Finds partitions from folders' names, as Spark does for a table that does not register them.
async fn discover(table: &HiveTable) -> Result<Vec<Listed>> {
    let definition = &table.definition;
    let keys = definition.columns.keys();
    let mut partitions: BTreeMap<Vec<String>, Vec<ScanFile>> = BTreeMap::new();
    for (path, file) in visible_files(table, &definition.location).await? {
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let found = folder.split('/').map(|part| part.split('=').next().map(str::to_lowercase));
        if !found.eq(keys.iter().map(|key| Some(key.spec.name.to_lowercase()))) {
            let location = file.location;
            return Err(Error::unsupported(format!("{location} is not in a partition's folder")));
        }
        let file = ScanFile::new(file, definition.format.clone());
        partitions.entry(partition_values(folder)?).or_default().push(file);
    }
    Ok(partitions.into_iter().collect())
}

pub(crate) async fn list_folder(table: &HiveTable, folder: &Location) -> Result<Vec<FileInfo>> {
    let reads_subfolders = spark::reads_subfolders(&table.definition.record);
    let files = visible_files(table, folder).await?.into_iter();
    let files = files.filter(|(path, _)| reads_subfolders || !path.contains('/'));
    Ok(files.map(|(_, file)| file).collect())
}

/// The data files at any depth, in order, each with its path within `folder`.
async fn visible_files(table: &HiveTable, folder: &Location) -> Result<Vec<(String, FileInfo)>> {
    let storage = &table.backend.storage;
    let mut listed = storage.list(folder).await?;
    if listed.is_empty() {
        listed.extend(single_file(storage, folder).await?);
    }
    let mut files: Vec<_> = (listed.into_iter().filter(|file| file.size > 0))
        .filter_map(|file| Some((file.location.relative_to(folder)?, file)))
        .filter(|(path, _)| !is_hidden(path))
        .collect();
    files.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    Ok(files)
}

/// Spark and Hive also take the path of one file for a location.
async fn single_file(storage: &Storage, location: &Location) -> Result<Option<FileInfo>> {
    if location.parent().is_none() {
        return Ok(None);
    }
    match storage.store(location)?.head(location.path()).await {
        Ok(meta) => {
            let version = Some(meta.e_tag.unwrap_or_else(|| meta.last_modified.to_rfc3339()));
            Ok(Some(FileInfo { location: location.clone(), size: meta.size, version }))
        }
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(storage_error(location, error)),
    }
}

/// A partition's folder is visible even if its column's name starts with an underscore.
fn is_hidden(path: &str) -> bool {
    path.ends_with("._COPYING_")
        || path
            .split('/')
            .any(|name| name.starts_with('.') || (name.starts_with('_') && !name.contains('=')))
}
