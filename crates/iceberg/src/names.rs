//! Names as a backend spells them, where it tells cases apart.

use itertools::Itertools;
use lakeway_core::{Error, Result, ResultExt, TableName};

use crate::backend::{Backend, Kind};

/// The schema called `schema`, or else the only one that differs from it in case alone. Without
/// one, `schema` itself.
pub(crate) async fn schema_name(backend: &dyn Backend, schema: &str) -> Result<String> {
    if backend.ignores_case() || backend.describe_schema(schema).await.if_found()?.is_some() {
        return Ok(schema.to_owned());
    }
    spelling(schema, backend.list_schemas(schema.split('.').count()).await)
}

/// Like [`schema_name`], for a name that was not found as it is.
pub(crate) async fn respell(backend: &dyn Backend, name: &TableName) -> Result<TableName> {
    if backend.ignores_case() {
        return Ok(name.clone());
    }
    let schema = schema_name(backend, &name.schema).await?;
    let names =
        backend.list(&schema).await.map(|all| all.into_iter().map(|(name, _)| name).collect());
    Ok(TableName::new(schema, spelling(&name.table, names)?))
}

/// Like [`schema_name`], with what has that name.
pub(crate) async fn find(
    backend: &dyn Backend,
    name: &TableName,
) -> Result<(TableName, Option<Kind>)> {
    if let Some(kind) = backend.kind(name).await? {
        return Ok((name.clone(), Some(kind)));
    }
    let other = respell(backend, name).await?;
    let kind = if other == *name { None } else { backend.kind(&other).await? };
    Ok((other, kind))
}

fn spelling(wanted: &str, listing: Result<Vec<String>>) -> Result<String> {
    use lakeway_core::ErrorKind::{Denied, NotFound};
    let names = match listing {
        // One who may create or read a table need not be allowed to list its neighbours.
        Err(error) if matches!(error.kind(), Denied | NotFound) => Vec::new(),
        listing => listing?,
    };
    let lower = wanted.to_lowercase();
    let alike = names.iter().filter(|name| name.to_lowercase() == lower).collect_vec();
    match alike.as_slice() {
        [only] => Ok((*only).clone()),
        _ if alike.is_empty() || alike.iter().any(|name| *name == wanted) => Ok(wanted.to_owned()),
        _ => Err(Error::invalid(format!(
            "`{wanted}` could be `{}`; quote the one that is meant",
            alike.iter().join("` or `")
        ))),
    }
}
