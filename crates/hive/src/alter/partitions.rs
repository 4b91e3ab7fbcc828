//! `ADD PARTITION` and `DROP PARTITION`. All of a statement's are checked before any is changed.

use std::collections::{BTreeMap, HashMap, HashSet};

use lakeway_core::{Error, Result, TableChange};
use lakeway_metastore::Disposal;
use lakeway_storage::Location;

use crate::drop::{Neighbours, delete_if_external, disposal};
use crate::selection::{Selection, registered};
use crate::table::HiveTable;
use crate::{statistics, write};

pub(super) async fn add(table: &HiveTable, changes: &[TableChange]) -> Result<()> {
    write::recover(table).await?;
    let mut taken: HashSet<_> = registered(table).await?.into_iter().map(|p| p.values).collect();
    let mut partitions = Vec::new();
    for change in changes {
        let TableChange::AddPartition { values, location, if_not_exists } = change else {
            continue;
        };
        let selection = Selection::new(&table.definition, values)?;
        let values = selection.complete().ok_or_else(|| {
            Error::invalid(format!("({selection}) needs a value for every partition column"))
        })?;
        let folder = match location {
            None => table.usual_folder(&table.definition.partition_name(&values))?,
            // As in Spark, a relative path starts at the table's folder.
            Some(path) if !path.contains(":/") && !path.starts_with('/') => {
                table.definition.location.join(path)?
            }
            Some(location) => table.backend.storage.locate(location)?,
        };
        if taken.insert(values.clone()) {
            partitions.push(table.new_partition(values, &folder));
        } else if !if_not_exists {
            return Err(Error::already_exists(format!("partition ({selection}) already exists")));
        }
    }
    statistics::forget(table).await?;
    table.add_partitions(partitions).await
}

pub(super) async fn drop(table: &HiveTable, changes: &[TableChange]) -> Result<()> {
    write::recover(table).await?;
    let (definition, backend) = (&table.definition, &table.backend);
    let all = registered(table).await?;
    let mut purges = BTreeMap::new();
    for change in changes {
        let TableChange::DropPartition { values, if_exists, purge } = change else { continue };
        let selection = Selection::lenient(definition, values)?;
        let mut chosen = all.iter().filter(|p| selection.matches(&p.values)).peekable();
        if values.is_empty() || (chosen.peek().is_none() && !if_exists) {
            return Err(selection.missing());
        }
        purges.extend(chosen.map(|partition| (partition.name.clone(), *purge)));
    }

    let mut groups: BTreeMap<Disposal, (Vec<String>, Vec<Location>)> = BTreeMap::new();
    let mut owned = HashMap::new();
    if definition.record.owns_files() && !purges.is_empty() {
        let neighbours = Neighbours::of(backend, &definition.record, &definition.location).await?;
        for (name, partition) in table.partitions(purges.keys().cloned()).await? {
            let folder = partition.storage.location.and_then(|at| Location::parse(&at).ok());
            let folder =
                folder.filter(|at| table.is_usual_folder(&name, at) && !neighbours.share(at));
            owned.extend(folder.map(|folder| (name, folder)));
        }
    }
    for (name, purge) in purges {
        let folder = owned.remove(&name);
        let disposal =
            if folder.is_some() { disposal(&definition.record, purge) } else { Disposal::Keep };
        let (names, folders) = groups.entry(disposal).or_default();
        names.push(name);
        folders.extend(folder);
    }
    statistics::forget(table).await?;
    for (disposal, (names, folders)) in groups {
        backend.metastore.drop_partitions(&definition.name, &names, disposal).await?;
        delete_if_external(backend, &definition.record, &folders, disposal).await?;
    }
    Ok(())
}
