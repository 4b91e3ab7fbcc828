//! Lets two catalogs on one metastore look at a table with a single call.

use std::cell::RefCell;

use lakeway_core::{Result, TableName};

use crate::Table;

tokio::task_local! {
    /// The last table that was fetched, by the address of its client and its name.
    static FETCHED: RefCell<Option<((usize, TableName), Table)>>;
}

/// Runs `work`, in which asking for the same table again gives the first answer. It must only read.
pub async fn fetching_once<T>(work: impl Future<Output = T>) -> T {
    FETCHED.scope(RefCell::default(), work).await
}

pub(crate) async fn table<C>(
    client: &C,
    name: &TableName,
    fetch: impl Future<Output = Result<Table>>,
) -> Result<Table> {
    let key = (std::ptr::from_ref(client).addr(), name.clone());
    let last = FETCHED.try_with(|last| last.borrow().clone()).ok().flatten();
    if let Some((_, table)) = last.filter(|(of, _)| *of == key) {
        return Ok(table);
    }
    let table = fetch.await?;
    FETCHED.try_with(|last| last.replace(Some((key, table.clone())))).ok();
    Ok(table)
}
