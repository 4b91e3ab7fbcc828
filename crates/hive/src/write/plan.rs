//! From a write's files and what it replaces to the entries of its journal.

use std::collections::BTreeMap;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use futures::{StreamExt, TryStreamExt, stream};
use lakeway_core::types::instant;
use lakeway_core::{Error, Overwrite, Result, ResultExt};
use lakeway_formats::{Clock, WrittenFile};
use lakeway_metastore::Partition;
use lakeway_storage::{FileInfo, Location};
use object_store::ObjectStoreExt;

use super::CONCURRENT_FOLDERS;
use super::journal::{Entry, OldFile, Registration};
use crate::definition::Definition;
use crate::scan::files::list_folder;
use crate::selection::{Selection, registered};
use crate::table::HiveTable;
use crate::{partition, spark};

/// Which old rows a write removes.
#[derive(Debug)]
pub(super) enum Replaced {
    Nothing,
    /// Those of the partitions that get rows, and of the selected one if there is just one.
    Written(Selection),
    /// Those of the selected partitions. A partition that gets no rows is dropped.
    Selected(Selection),
    /// Those of the selected partitions, which all stay.
    Truncated(Selection),
}

impl Replaced {
    /// By Spark's rules: only its own tables have a static mode, and their option decides first.
    pub(super) fn by(
        definition: &Definition,
        overwrite: Option<&Overwrite>,
        clock: Clock,
    ) -> Result<Self> {
        let Some(overwrite) = overwrite else { return Ok(Self::Nothing) };
        let mut given = overwrite.partition.clone();
        for (_, value) in &mut given {
            if let DataType::Timestamp(_, Some(_)) = value.data_type() {
                let time = clock.times(&value.cast_to(&instant())?.to_array()?)?;
                *value = ScalarValue::try_from_array(&time, 0)?;
            }
        }
        let selection = Selection::new(definition, &given)?;
        let record = &definition.record;
        let dynamic = match spark::option(record, "partitionOverwriteMode") {
            _ if spark::provider(record).is_none() || selection.complete().is_some() => true,
            None => overwrite.dynamic,
            Some(mode) if mode.eq_ignore_ascii_case("dynamic") => true,
            Some(mode) if mode.eq_ignore_ascii_case("static") => false,
            Some(mode) => {
                return Err(Error::invalid(format!("`{mode}` is not a partitionOverwriteMode")));
            }
        };
        Ok(if dynamic { Self::Written(selection) } else { Self::Selected(selection) })
    }
}

/// The names of new files, by their partition's values.
pub(super) type Staged = BTreeMap<Vec<String>, Vec<String>>;

pub(super) fn staged(files: &[WrittenFile]) -> Result<Staged> {
    let mut staged = Staged::new();
    for file in files {
        let values = file.partition.iter().map(partition::text).collect::<Result<_>>()?;
        staged.entry(values).or_default().push(file.location.name().to_owned());
    }
    Ok(staged)
}

/// What a write will do.
#[derive(Debug, Default)]
pub(super) struct Plan {
    pub(super) entries: Vec<Entry>,
    /// The folder of each entry.
    pub(super) folders: Vec<Location>,
    /// Those of the entries' partitions that exist and stay.
    pub(super) partitions: Vec<Partition>,
}

impl Plan {
    pub(super) fn for_new_table(table: &HiveTable, staged: Staged) -> Result<Self> {
        let mut plan = Self::default();
        for (values, added) in staged {
            let name = table.definition.partition_name(&values);
            plan.folders.push(table.usual_folder(&name)?);
            plan.entries.push(entry(name, Registration::Add, added));
        }
        Ok(plan)
    }

    /// The caller holds the table's lock.
    pub(super) async fn new(table: &HiveTable, staged: Staged, old: &Replaced) -> Result<Self> {
        let definition = &table.definition;
        let entries = entries(table, staged, old).await?;
        let mut stored = table.partitions(entries.iter().map(|e| e.partition.clone())).await?;
        let mut plan = Self::default();
        for mut entry in entries {
            let Some(partition) = stored.remove(&entry.partition) else {
                plan.folders.push(table.usual_folder(&entry.partition)?);
                plan.entries.push(entry);
                continue;
            };
            if !entry.added.is_empty() {
                super::check_partition(definition, &partition)
                    .context(|| format!("partition `{}`", entry.partition))?;
            }
            plan.folders.push(definition.partition_folder(&partition)?);
            if entry.registration != Registration::Drop {
                entry.registration = Registration::Keep;
                plan.partitions.push(partition);
            }
            plan.entries.push(entry);
        }

        let look = |(entry, folder): (&Entry, &Location)| {
            let (is_new, folder) = (entry.registration == Registration::Add, folder.clone());
            async move {
                if !is_new {
                    check_is_folder(table, &folder).await?;
                }
                match old {
                    Replaced::Nothing => Ok(Vec::new()),
                    _ => old_files(table, &folder).await,
                }
            }
        };
        let looks: Vec<_> = plan.entries.iter().zip(&plan.folders).map(look).collect();
        let removed: Vec<_> =
            stream::iter(looks).buffered(CONCURRENT_FOLDERS).try_collect().await?;
        plan.entries.iter_mut().zip(removed).for_each(|(entry, files)| entry.removed = files);
        Ok(plan)
    }
}

fn entry(partition: String, registration: Registration, added: Vec<String>) -> Entry {
    let registration = if partition.is_empty() { Registration::Keep } else { registration };
    Entry { partition, registration, added, removed: Vec::new() }
}

/// An entry for each folder that changes. A partition that gets rows is taken to be new.
async fn entries(table: &HiveTable, mut staged: Staged, old: &Replaced) -> Result<Vec<Entry>> {
    let definition = &table.definition;
    let mut emptied = BTreeMap::new();
    if let Replaced::Written(selection)
    | Replaced::Selected(selection)
    | Replaced::Truncated(selection) = old
    {
        if let Some(values) = staged.keys().find(|values| !selection.matches(values)) {
            let name = definition.partition_name(values);
            return Err(Error::invalid(format!("a row of `{name}` is outside ({selection})")));
        }
        if let Some(values) = selection.complete()
            && (values.is_empty() || matches!(old, Replaced::Written(_)))
        {
            staged.entry(values).or_default();
        }
        if definition.is_partitioned() {
            for partition in registered(table).await? {
                let registration = match old {
                    _ if staged.contains_key(&partition.values) => Registration::Keep,
                    _ if !selection.matches(&partition.values) => continue,
                    Replaced::Selected(_) => Registration::Drop,
                    Replaced::Truncated(_) => Registration::Keep,
                    Replaced::Written(_) | Replaced::Nothing => continue,
                };
                emptied.insert(partition.name, registration);
            }
            if emptied.is_empty() && staged.is_empty() && selection.complete().is_some() {
                return Err(selection.missing());
            }
        }
    }
    let mut entries = Vec::new();
    for (values, added) in staged {
        let name = definition.partition_name(&values);
        emptied.remove(&name);
        entries.push(entry(name, Registration::Add, added));
    }
    entries.extend(emptied.into_iter().map(|(name, fate)| entry(name, fate, Vec::new())));
    Ok(entries)
}

async fn old_files(table: &HiveTable, folder: &Location) -> Result<Vec<OldFile>> {
    let old = |file: FileInfo| {
        let path = file.location.relative_to(folder)?;
        Some(OldFile { path, size: file.size, version: file.version })
    };
    Ok(list_folder(table, folder).await?.into_iter().filter_map(old).collect())
}

/// An object store would take new files beneath a file, and readers would then miss that one.
async fn check_is_folder(table: &HiveTable, folder: &Location) -> Result<()> {
    let store = table.backend.storage.store(folder)?;
    if folder.parent().is_some() && store.head(folder.path()).await.is_ok_and(|file| file.size > 0)
    {
        return Err(Error::unsupported(format!("its location {folder} is a file, not a folder")));
    }
    Ok(())
}
