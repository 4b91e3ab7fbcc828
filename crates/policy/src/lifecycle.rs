//! The rule that every new table says how long it lives.

use async_trait::async_trait;
use lakeway_core::{Error, Lifecycle, Procedure, Result, TableChange};
use lakeway_sql::{Interceptor, Request};

/// Refuses a new table without a [`Lifecycle`], and the removal of one.
#[derive(Debug, Clone, Copy, Default)]
pub struct RequireLifecycle;

#[async_trait]
impl Interceptor for RequireLifecycle {
    async fn before(&self, request: &mut Request) -> Result<()> {
        let Some(table) = request.target() else { return Ok(()) };
        let lacking = match (&request.definition, &request.procedure) {
            (Some(spec), _) if spec.view.is_none() => {
                Lifecycle::of(&spec.properties)?.is_none().then(|| "LIFECYCLE <days>".to_owned())
            }
            (_, Some(Procedure::Snapshot { properties, .. })) => Lifecycle::of(properties)?
                .is_none()
                .then(|| format!("properties => map('{}', '<days>')", Lifecycle::PROPERTY)),
            _ => None,
        };
        if let Some(clause) = lacking {
            return Err(Error::denied(format!("table `{table}` needs a lifecycle: add {clause}")));
        }
        if request.changes.iter().any(removes_lifecycle) {
            return Err(Error::denied(format!("table `{table}` must keep its lifecycle")));
        }
        Ok(())
    }
}

pub(crate) fn removes_lifecycle(change: &TableChange) -> bool {
    matches!(change, TableChange::RemoveProperties(keys) if keys.iter().any(|key| key == Lifecycle::PROPERTY))
}
