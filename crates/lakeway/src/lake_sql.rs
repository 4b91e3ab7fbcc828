//! Lakeway's statements as a method of `SessionContext`.

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};

use crate::add_providers;

/// Adds Spark's catalog statements to a session.
pub trait LakeSql {
    /// Like `SessionContext::sql`, and also takes Spark's statements and runs the session's
    /// interceptors. DDL and writes are done when this returns, and a query runs when its
    /// `DataFrame` is collected.
    fn lake_sql(&self, sql: &str) -> impl Future<Output = Result<DataFrame>> + Send;
}

impl LakeSql for SessionContext {
    async fn lake_sql(&self, sql: &str) -> Result<DataFrame> {
        add_providers(self);
        lakeway_sql::execute(self, sql).await
    }
}
