//! Gravitino as the guard of a catalog's backend.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use lakeway_core::{Action, Catalog, Error, ErrorKind, Guard, Object, Result, TableName};

use crate::api::CONCURRENT_CALLS;
use crate::remote::Remote;

#[derive(Debug)]
pub(crate) struct Access {
    pub(crate) remote: Remote,
    pub(crate) backend: Arc<dyn Catalog>,
    /// Whether the backend has tables that the server can load but does not list.
    pub(crate) has_unlisted_tables: bool,
}

impl Access {
    /// To the server a view is a missing table. It says so only to a user who would be allowed
    /// the table if it were there, and that user is allowed the view.
    async fn or_view(&self, name: &TableName, answer: Result<()>) -> Result<()> {
        match answer {
            Err(error) if error.kind() == ErrorKind::NotFound && self.is_view(name).await? => {
                // A missing catalog is "not found" too.
                self.remote.may_use_schema(&name.schema).await
            }
            answer => answer,
        }
    }

    async fn is_view(&self, name: &TableName) -> Result<bool> {
        Ok(self.backend.list_views(&name.schema).await?.contains(&name.table))
    }

    async fn may_see(&self, name: TableName) -> Result<Option<String>> {
        match self.remote.may_select(&name).await {
            Err(error) if error.kind() == ErrorKind::Denied => Ok(None),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(Some(name.table)),
        }
    }
}

#[async_trait]
impl Guard for Access {
    async fn check(&self, action: Action, object: Object<'_>) -> Result<()> {
        let remote = &self.remote;
        let answer = match (action, object) {
            (Action::Select, Object::Schema(schema)) => remote.may_use_schema(schema).await,
            (Action::Select, Object::Table(name)) => {
                self.or_view(name, remote.may_select(name).await).await
            }
            (Action::Modify, Object::Table(name)) => {
                self.or_view(name, remote.may_modify(name).await).await
            }
            (Action::Create, Object::Table(name)) => remote.may_create(name).await,
            (Action::Drop, Object::Table(name)) if self.is_view(name).await? => {
                self.or_view(name, remote.may_modify(name).await).await
            }
            _ => Err(Error::denied("only Gravitino itself can make this change")),
        };
        let outcome = answer.as_ref().map_or_else(
            |error| if error.kind() == ErrorKind::Denied { "denied" } else { "failed" },
            |()| "allowed",
        );
        metrics::counter!("lakeway_access_checks", "outcome" => outcome).increment(1);
        answer
    }

    async fn visible(&self, schema: Option<&str>, names: Vec<String>) -> Result<Vec<String>> {
        let mut seen: HashSet<String> = self.remote.list(schema).await?.into_iter().collect();
        if let Some(schema) = schema {
            let mut unlisted = match self.has_unlisted_tables {
                true => names.clone(),
                false => self.backend.list_views(schema).await?,
            };
            unlisted.retain(|name| !seen.contains(name));
            let checks =
                stream::iter(unlisted).map(|name| self.may_see(TableName::new(schema, name)));
            let allowed: Vec<_> = checks.buffer_unordered(CONCURRENT_CALLS).try_collect().await?;
            seen.extend(allowed.into_iter().flatten());
        }
        Ok(names.into_iter().filter(|name| seen.contains(name)).collect())
    }
}
