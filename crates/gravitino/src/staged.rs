//! `CREATE TABLE ... AS` for Iceberg, such that the table appears whole and is its creator's.
//!
//! Gravitino gives an owner only to a table that it has created, and cannot create one with rows.
//! So it creates an empty one under a passing name, which is filled on the backend and then renamed.

use lakeway_core::{Catalog, Error, ErrorKind, Result, ResultExt, Rows, TableName, TableSpec, io};
use serde_json::{Value, json};

use crate::ddl;
use crate::remote::Remote;

/// Gravitino's names have at most 64 characters.
const MAX_STEM: usize = 48;

/// `request` would create `spec`, empty.
pub(crate) async fn create_with_rows(
    remote: &Remote,
    backend: &dyn Catalog,
    name: &TableName,
    (mut spec, mut request): (TableSpec, Value),
    rows: Rows,
) -> Result<u64> {
    remote.may_use_schema(&name.schema).await?;
    if backend.describe_table(name).await.if_found()?.is_some() {
        remote.may_create(name).await?;
        return Err(Error::already_exists(format!("table `{name}` already exists")));
    }
    let stem: String = name.table.chars().take(MAX_STEM).collect();
    let (random, _) = uuid::Uuid::new_v4().as_u64_pair();
    let passing = TableName::new(&name.schema, format!("{stem}_{:012x}", random >> 16));
    request["name"] = json!(passing.table);

    // These two steps go on when the statement is dropped, so that the cleanup comes after them.
    let (remote, target) = (remote.clone(), name.clone());
    let staged = io::run_to_end(async move {
        remote.create_table(&passing, request).await?;
        Ok(Staged { remote, name: passing, is_abandoned: true })
    })
    .await?;
    let fill = async {
        let empty = backend.describe_table(&staged.name).await?;
        spec.properties = empty.properties;
        backend.replace_table(&staged.name, spec, Some(rows)).await
    };
    match fill.await {
        Ok(written) => io::run_to_end(staged.publish(target)).await.map(|()| written),
        Err(error) => {
            io::run_to_end(staged.discard()).await?;
            Err(error)
        }
    }
}

/// A table under its passing name. Dropping this drops the table.
struct Staged {
    remote: Remote,
    name: TableName,
    is_abandoned: bool,
}

impl Staged {
    async fn publish(mut self, to: TableName) -> Result<()> {
        match self.remote.alter_table(&self.name, vec![ddl::rename(&self.name, &to)]).await {
            Err(error) if matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Failed) => {
                self.is_abandoned = false;
                let places = format!("the new table is either `{to}` or `{}`", self.name);
                Err(error.with_kind(ErrorKind::CommitUnknown).context(places))
            }
            Err(error) => self.discard().await.and(Err(error)),
            Ok(()) => {
                self.is_abandoned = false;
                Ok(())
            }
        }
    }

    async fn discard(mut self) -> Result<()> {
        self.is_abandoned = false;
        if let Err(error) = self.remote.drop_table(&self.name, true).await {
            tracing::warn!("an unfinished table is left behind: {error}");
        }
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if self.is_abandoned {
            let (remote, name) = (self.remote.clone(), self.name.clone());
            _ = io::spawn_to_end(Self { remote, name, is_abandoned: false }.discard());
        }
    }
}
