//! `RENAME TO`. The metastore moves a managed table's folder, but not Spark's copy of its path.

use lakeway_core::{Result, TableName};
use lakeway_metastore::{Table, default_table_location};
use lakeway_storage::Location;

use super::is_translated;
use crate::catalog::Backend;
use crate::{format, spark};

/// The caller holds the table's lock.
pub(crate) async fn rename(backend: &Backend, mut record: Table, to: &TableName) -> Result<()> {
    let (metastore, from) = (backend.metastore.as_ref(), record.table_name());
    let is_external = record.is_external() && !is_translated(&record);
    let parse = |location: &str| Location::parse(location).ok();
    let folder = record.storage.location.as_deref().and_then(parse);
    let has_path = spark::provider(&record).is_some()
        && folder.is_some()
        && spark::option(&record, "path").and_then(parse) == folder;
    if record.parameter("transactional").is_some() {
        format::check_readable(&record)?;
    }
    // In the same call, so that no reader finds the table without its files.
    if has_path && !is_external {
        let usual = default_table_location(metastore, None, &from).await?;
        if parse(&usual) == folder {
            set_path(&mut record, &default_table_location(metastore, None, to).await?);
        }
    }
    (record.database, record.name) = (to.schema.clone(), to.table.clone());
    metastore.rename_table(&from, record).await?;

    if has_path {
        // Servers differ on which tables they move.
        let mut stored = metastore.get_table(to).await?;
        let location = stored.storage.location.clone().unwrap_or_default();
        if spark::option(&stored, "path").and_then(parse) != parse(&location) {
            set_path(&mut stored, &location);
            metastore.alter_table(stored, None).await?;
        }
    }
    Ok(())
}

fn set_path(record: &mut Table, location: &str) {
    let options = &mut record.storage.serde.parameters;
    options.retain(|key, _| !key.eq_ignore_ascii_case("path"));
    options.insert("path".into(), location.to_owned());
}
