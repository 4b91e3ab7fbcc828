//! Every rule, as `[policy]` in the config file gives them.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::prelude::SessionContext;
use lakeway_core::{Result, ResultExt};
use lakeway_sql::{add_interceptor, set_user};
use serde::Deserialize;

use crate::{Access, Audit, Ctas, Grant, Grants, Naming, RequireLifecycle, Route, Routing};

/// The rules of a platform. Each is off until it is given.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Policy {
    /// Whether a new table needs a `LIFECYCLE`.
    pub require_lifecycle: bool,
    /// A regular expression that the whole name of a new table or view must match.
    pub table_name_pattern: Option<String>,
    /// What a table made from a query is called, and how long it lives.
    pub ctas: Option<Ctas>,
    /// Which schemas are in another catalog.
    pub routes: Vec<Route>,
    /// What users may do. With a list, even an empty one, all else is denied.
    pub grants: Option<Vec<Grant>>,
    /// The file that gets a line for each statement.
    pub audit_log: Option<PathBuf>,
}

impl Policy {
    /// Puts the session under these rules, as `user`. It holds for catalogs that are added later
    /// too. After an error, the session must not be used.
    pub fn install(&self, ctx: &SessionContext, user: &str) -> Result<()> {
        let naming = Naming::new(self.table_name_pattern.as_deref(), self.ctas.clone())?;
        let routing = Routing::new(self.routes.clone())?;
        let grants = self.grants.as_deref().map(Grants::new).transpose().context(|| "grants")?;
        set_user(ctx, user)?;
        if let Some(path) = &self.audit_log {
            add_interceptor(ctx, Arc::new(Audit::open(path)?));
        }
        if !self.routes.is_empty() {
            add_interceptor(ctx, Arc::new(routing));
        }
        if let Some(grants) = grants {
            Access::install(ctx, Arc::new(grants))?;
        }
        if self.table_name_pattern.is_some() || self.ctas.is_some() {
            add_interceptor(ctx, Arc::new(naming));
        }
        // After naming, which gives a table from a query its lifecycle.
        if self.require_lifecycle {
            add_interceptor(ctx, Arc::new(RequireLifecycle));
        }
        Ok(())
    }
}
