//! `CREATE OR REPLACE TABLE`. The new table is completed under another name, and the two change
//! places. One entry cannot serve both: a metastore refuses new partition keys or column types.

use lakeway_core::{Error, Result, ResultExt, Rows, TableName, TableSpec, io};
use uuid::Uuid;

use crate::alter::rename;
use crate::catalog::Backend;
use crate::create::create;
use crate::drop::drop_table;
use crate::{format, view};

/// Leaves room for a suffix in the 128 characters of a name.
const MAX_STEM_LENGTH: usize = 100;

pub(crate) async fn replace(
    backend: &Backend,
    warehouse: Option<&str>,
    name: &TableName,
    spec: TableSpec,
    rows: Option<Rows>,
) -> Result<u64> {
    let Some(old) = backend.metastore.get_table(name).await.if_found()? else {
        return create(backend, warehouse, name, spec, rows).await;
    };
    let label = || format!("table `{name}`");
    if view::is_view(&old) {
        return Err(Error::invalid(format!("`{name}` is a view, so no table can replace it")));
    }
    format::check_is_hive_table(&old).context(label)?;

    let id = Uuid::new_v4().as_fields().0;
    let aside = |role: &str| {
        TableName::new(&old.database, format!("{:.MAX_STEM_LENGTH$}_{role}_{id:08x}", old.name))
    };
    let (new, retired) = (aside("new"), aside("old"));
    let count = create(backend, warehouse, &new, spec, rows).await.context(label)?;

    let (backend, name) = (backend.clone(), name.clone());
    let swap = async move {
        let swapped = backend.locked(&name, swap(&backend, &name, &new, &retired)).await;
        let unwanted = if swapped.is_ok() { &retired } else { &new };
        if let Err(error) = drop_table(&backend, unwanted, false).await {
            tracing::warn!(%error, "table `{unwanted}` was left behind");
        }
        swapped
    };
    io::run_to_end(swap).await.context(label).map(|()| count)
}

async fn swap(
    backend: &Backend,
    name: &TableName,
    new: &TableName,
    retired: &TableName,
) -> Result<()> {
    let metastore = &backend.metastore;
    let shift = async |from: &TableName, to: &TableName| {
        let Err(error) = rename(backend, metastore.get_table(from).await?, to).await else {
            return Ok(());
        };
        // The reply may be all that was lost.
        match metastore.get_table(from).await.if_found() {
            Ok(None) => Ok(()),
            _ => Err(error),
        }
    };
    let kept = |cause: Error| {
        Error::commit_unknown(format!("{cause}; if it is missing, rename `{retired}` back"))
    };
    shift(name, retired).await.map_err(|cause| match cause.kind() {
        lakeway_core::ErrorKind::Unreachable => kept(cause),
        _ => cause,
    })?;
    let Err(cause) = shift(new, name).await else { return Ok(()) };
    Err(if shift(retired, name).await.is_ok() { cause } else { kept(cause) })
}
