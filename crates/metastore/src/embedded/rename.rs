//! Renaming a table, which takes a managed table's folder along.

use std::fs;

use lakeway_core::{Error, Result, TableName};
use lakeway_storage::Location;

use super::store::{Transaction, json};
use super::{file_failure, rules, stored_database, stored_table};
use crate::metastore::table_exists;
use crate::{Database, Partition, Table, TableType};

pub(super) fn rename(sql: &Transaction<'_>, from: &TableName, mut table: Table) -> Result<()> {
    let old = stored_table(sql, from)?;
    let folders = (
        usual_folder(&stored_database(sql, &old.database)?, &old)?,
        usual_folder(&stored_database(sql, &table.database)?, &table)?,
    );
    let moved = match (folders, old.storage.location.as_deref().map(Location::parse)) {
        ((Some(source), Some(target)), Some(Ok(location)))
            if old.table_type == TableType::Managed
                && location == source
                && old.storage.location == table.storage.location =>
        {
            table.storage.location = Some(target.to_string());
            Some((source, target))
        }
        _ => None,
    };

    table.create_time = old.create_time;
    let row = [&table.database, &table.name, &json(&table)?];
    if !sql.change("INSERT OR IGNORE INTO tables VALUES (?, ?, ?)", row)? {
        return Err(table_exists(&table.table_name()));
    }
    let old_key = [&old.database, &old.name];
    let partitions: Vec<Partition> =
        sql.bodies("SELECT body FROM partitions WHERE db = ? AND tbl = ?", old_key)?;
    for mut partition in partitions {
        if let (Some((source, target)), Some(location)) = (&moved, &mut partition.storage.location)
            && let Some(path) = Location::parse(location).ok().and_then(|at| at.relative_to(source))
        {
            *location = if path.is_empty() { target.clone() } else { target.join(&path)? }.into();
        }
        let name = rules::name_of(&table, &partition)?;
        let row = [&table.database, &table.name, &name, &json(&partition)?];
        sql.change("INSERT INTO partitions VALUES (?, ?, ?, ?)", row)?;
    }
    sql.change("DELETE FROM tables WHERE db = ? AND name = ?", old_key)?;
    // Last, so that a failure undoes the rest.
    moved.map_or(Ok(()), |(source, target)| move_folder(&source, &target))
}

fn usual_folder(database: &Database, table: &Table) -> Result<Option<Location>> {
    database.location.as_ref().map(|parent| Location::parse(parent)?.join(&table.name)).transpose()
}

fn move_folder(source: &Location, target: &Location) -> Result<()> {
    let (Some(from), Some(to)) = (source.local_path(), target.local_path()) else {
        return Err(Error::unsupported(format!(
            "the embedded metastore cannot move {source} to {target}; make the table external first"
        )));
    };
    if to.exists() {
        return Err(Error::invalid(format!("the new name's folder {target} already exists")));
    }
    if let Some(parent) = to.parent().filter(|_| from.exists()) {
        fs::create_dir_all(parent).and_then(|()| fs::rename(from, &to)).map_err(file_failure)?;
    }
    Ok(())
}
