//! What a real metastore does to the objects that it is given, so that both kinds behave alike.

use std::time::{SystemTime, UNIX_EPOCH};

use lakeway_core::{Error, Result};

use crate::metastore::{LAST_DDL_TIME, child};
use crate::{Parameters, Partition, Table, TableType, partition_name};

/// Seconds since 1970, in the 32 bits that Hive has for them.
pub(super) fn now() -> i32 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    elapsed.as_secs().try_into().unwrap_or(i32::MAX)
}

pub(super) fn note_change(parameters: &mut Parameters) {
    parameters.insert(LAST_DDL_TIME.into(), now().to_string());
}

pub(super) fn normalize(table: &mut Table) {
    table.database = table.database.to_lowercase();
    table.name = table.name.to_lowercase();
    for column in table.storage.columns.iter_mut().chain(&mut table.partition_keys) {
        column.name = column.name.to_lowercase();
    }
    if table.table_type == TableType::Managed && table.is_external() {
        table.table_type = TableType::External;
    }
    note_change(&mut table.parameters);
}

pub(super) fn name_of(table: &Table, partition: &Partition) -> Result<String> {
    let (keys, values) = (&table.partition_keys, &partition.values);
    if keys.is_empty() || keys.len() != values.len() || values.iter().any(String::is_empty) {
        return Err(Error::invalid(format!(
            "table `{}` has {} partition keys, which the values {values:?} do not fit",
            table.table_name(),
            keys.len()
        )));
    }
    let keys = keys.iter().map(|key| key.name.as_str());
    Ok(partition_name(keys.zip(values.iter().map(String::as_str))))
}

/// Fills in what a new partition leaves to the metastore, and returns its name.
pub(super) fn complete(table: &Table, partition: &mut Partition) -> Result<String> {
    let name = name_of(table, partition)?;
    if partition.storage.location.is_none() {
        partition.storage.location = table.storage.location.as_ref().map(|at| child(at, &name));
    }
    partition.create_time = now();
    note_change(&mut partition.parameters);
    Ok(name)
}

/// The folders that go when a table is dropped: its own, and those of partitions elsewhere.
pub(super) fn owned_folders(table: Table, partitions: Vec<Partition>) -> Vec<String> {
    if !table.owns_files() {
        return Vec::new();
    }
    let inside = table.storage.location.as_ref().map(|location| child(location, ""));
    let elsewhere = (partitions.into_iter().filter_map(|partition| partition.storage.location))
        .filter(|folder| !inside.as_ref().is_some_and(|inside| folder.starts_with(inside)));
    elsewhere.chain(table.storage.location).collect()
}
