//! Gravitino, with the built-in providers.

use std::path::PathBuf;

use datafusion::prelude::SessionContext;
use lakeway_core::{Properties, Result};
use lakeway_gravitino::{Auth, Plugin};

use crate::add_providers;

/// A metalake on a Gravitino server: [`lakeway_gravitino::Gravitino`], which knows no provider,
/// with the built-in ones. Clones share connections.
#[derive(Debug, Clone)]
pub struct Gravitino(lakeway_gravitino::Gravitino);

impl Gravitino {
    /// The metalake of that name on the server at `uri`, such as `http://127.0.0.1:8090`.
    pub fn new(uri: impl Into<String>, metalake: impl Into<String>) -> Self {
        Self(lakeway_gravitino::Gravitino::new(uri, metalake))
    }

    /// Reads the Spark connector's settings; see [`lakeway_gravitino::Gravitino::from_conf`].
    pub fn from_conf(conf: &Properties) -> Result<Option<Self>> {
        Ok(lakeway_gravitino::Gravitino::from_conf(conf)?.map(Self))
    }

    /// The name that Gravitino is told under simple authentication; by default, the operating
    /// system's user.
    #[must_use]
    pub fn with_user(self, name: impl Into<String>) -> Self {
        Self(self.0.with_user(name))
    }

    /// How to prove who the user is; by default, [`Auth::Simple`].
    #[must_use]
    pub fn with_auth(self, auth: Auth) -> Self {
        Self(self.0.with_auth(auth))
    }

    /// Also trusts the authorities in this PEM file, for Gravitino and its token server.
    #[must_use]
    pub fn with_ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self(self.0.with_ca_file(path))
    }

    /// Adds to, or replaces, what the server says about one catalog.
    #[must_use]
    pub fn with_catalog_property(self, catalog: &str, key: &str, value: &str) -> Self {
        Self(self.0.with_catalog_property(catalog, key, value))
    }

    /// Checks the server and the metalake, and registers each relational catalog under its name.
    /// No catalog's backend is touched until a statement uses it. The session also gets
    /// [Lakeway's optimizer rules](lakeway_sql::add_optimizer_rules).
    pub async fn register(&self, ctx: &SessionContext) -> Result<Plugin> {
        add_providers(ctx);
        lakeway_sql::add_optimizer_rules(ctx);
        self.0.register(ctx).await
    }
}
