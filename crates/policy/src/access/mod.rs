//! Who may do what: an [`Authorizer`] decides, and [`Access`] asks it on every route to a table.

mod catalogs;
mod files;
mod grants;
mod locations;

use std::fmt::{self, Debug, Display};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::CatalogProviderList;
use datafusion::prelude::SessionContext;
use lakeway_core::{Action, Error, ErrorKind, Procedure, Result};
use lakeway_sql::{Interceptor, ObjectName, Request, StatementKind, add_interceptor};

pub use self::grants::{Grant, Grants, Privilege};

/// Something that a user may or may not do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Permission<'a> {
    /// An action on a table, a view or a schema. To select a schema is to see that it is there.
    On(Action, &'a ObjectName),
    /// Reaching any file by its path, and so every table's.
    Files,
    /// Changing which catalogs the session has, and how it reaches them.
    Configure,
}

impl Display for Permission<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::On(Action::Select, name) => write!(f, "read `{name}`"),
            Self::On(Action::Modify, name) => write!(f, "modify `{name}`"),
            Self::On(Action::Create, name) => write!(f, "create `{name}`"),
            Self::On(Action::Drop, name) => write!(f, "drop `{name}`"),
            Self::Files => f.write_str("reach files by path"),
            Self::Configure => f.write_str("configure the session"),
        }
    }
}

/// The source of access decisions. Its answers are never kept.
#[async_trait]
pub trait Authorizer: Debug + Send + Sync {
    /// Whether `user` has `permission`. An error is a denial.
    async fn allows(&self, user: &str, permission: Permission<'_>) -> Result<bool>;
}

/// An [`Authorizer`], and the user to ask it about.
#[derive(Debug)]
struct Principal {
    user: String,
    authorizer: Arc<dyn Authorizer>,
}

impl Principal {
    async fn may(&self, permission: Permission<'_>) -> Result<bool> {
        self.authorizer.allows(&self.user, permission).await.map_err(|error| {
            let doubt = format!("cannot tell whether user `{}` may {permission}", self.user);
            error.with_kind(ErrorKind::Denied).context(doubt)
        })
    }

    /// Fails with an error that names each of `permissions` that the user lacks.
    async fn require(&self, permissions: &[Permission<'_>]) -> Result<()> {
        let mut lacking = Vec::new();
        for &permission in permissions {
            if !self.may(permission).await? && !lacking.contains(&permission.to_string()) {
                lacking.push(permission.to_string());
            }
        }
        if lacking.is_empty() { Ok(()) } else { Err(self.denial(lacking.join(", or "))) }
    }

    fn denial(&self, deed: impl Display) -> Error {
        Error::denied(format!("user `{}` may not {deed}", self.user))
    }
}

/// Denies whatever an [`Authorizer`] does not allow.
#[derive(Debug)]
pub struct Access {
    principal: Arc<Principal>,
    /// Without their guards.
    catalogs: Arc<dyn CatalogProviderList>,
}

impl Access {
    /// Guards the session for its [user](lakeway_sql::set_user). Besides the interceptor, each of its
    /// catalogs gets a guard, so that `ctx.sql` and DataFrames are held to the same answers.
    pub fn install(ctx: &SessionContext, authorizer: Arc<dyn Authorizer>) -> Result<()> {
        let user = lakeway_sql::user(ctx);
        let user = user.ok_or_else(|| Error::invalid("access checks need the session's user"))?;
        let principal = Arc::new(Principal { user, authorizer });
        files::guard(ctx, &principal);
        let catalogs = catalogs::guard(ctx, &principal);
        add_interceptor(ctx, Arc::new(Self { principal, catalogs }));
        Ok(())
    }
}

#[async_trait]
impl Interceptor for Access {
    async fn before(&self, request: &mut Request) -> Result<()> {
        let inputs = request.inputs().iter();
        let mut needed: Vec<_> =
            inputs.clone().map(|name| Permission::On(Action::Select, name)).collect();
        for (action, name) in request.outputs() {
            needed.push(Permission::On(*action, name));
            // Or a rename would move a table to where it can be read.
            needed.extend(
                (*action != Action::Create).then_some(Permission::On(Action::Select, name)),
            );
        }
        if matches!(request.procedure, Some(Procedure::AddFiles { .. })) {
            // The table that adopts the files can delete them.
            needed.extend(inputs.map(|name| Permission::On(Action::Modify, name)));
        }
        needed.extend((!request.paths().is_empty()).then_some(Permission::Files));
        needed
            .extend((request.kind() == StatementKind::Configure).then_some(Permission::Configure));
        self.principal.require(&needed).await?;
        Box::pin(self.check_locations(request)).await
    }
}
