//! Schemas that are in another catalog than the current one.

use std::cmp::Reverse;

use lakeway_core::{Error, Result};
use lakeway_sql::Interceptor;
use serde::Deserialize;

/// Where the schemas of one prefix are.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Route {
    /// What their names begin with, in any case.
    pub schema_prefix: String,
    /// Their catalog.
    pub catalog: String,
}

/// Sends a schema that is named without a catalog along the route with the longest prefix.
#[derive(Debug)]
pub struct Routing(Vec<Route>);

impl Routing {
    /// Fails on an empty prefix, and on two routes with the same one.
    pub fn new(mut routes: Vec<Route>) -> Result<Self> {
        routes
            .iter_mut()
            .for_each(|route| route.schema_prefix = route.schema_prefix.to_lowercase());
        routes.sort_by_key(|route| Reverse(route.schema_prefix.len()));
        for (at, Route { schema_prefix: prefix, .. }) in routes.iter().enumerate() {
            if prefix.is_empty() {
                return Err(Error::invalid("a route's `schema-prefix` is empty"));
            }
            if routes[..at].iter().any(|other| other.schema_prefix == *prefix) {
                return Err(Error::invalid(format!("two routes have the prefix `{prefix}`")));
            }
        }
        Ok(Self(routes))
    }
}

impl Interceptor for Routing {
    fn route(&self, schema: &str) -> Option<String> {
        let schema = schema.to_lowercase();
        let route = self.0.iter().find(|route| schema.starts_with(&route.schema_prefix))?;
        Some(route.catalog.clone())
    }
}
