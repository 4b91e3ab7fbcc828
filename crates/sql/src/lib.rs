//! Spark's statements for Apache DataFusion: DDL, writes, `MERGE`, views, time travel, `CALL`, `SHOW`
//! and `SET`, over any [`lakeway_core::Catalog`].
//!
//! A statement flows one way: parse, resolve names, plan, ask the [`Interceptor`]s, run.
//! Queries and expressions are
//! DataFusion's, and so is DDL on catalogs that are not Lakeway's.
//!
//! ```
//! use datafusion::prelude::SessionContext;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> datafusion::error::Result<()> {
//! let ctx = SessionContext::new();
//! lakeway_sql::execute(&ctx, "CREATE TEMPORARY VIEW answer AS SELECT 42 AS `the value`").await?;
//! assert_eq!(lakeway_sql::execute(&ctx, "SHOW VIEWS").await?.count().await?, 1);
//! # Ok(())
//! # }
//! ```

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod checks;
mod deep;
mod function;
mod intercept;
mod language;
mod limits;
mod names;
mod optimizer;
mod output;
mod planner;
mod script;
mod session;
mod settings;
mod statement;
mod store;
mod syntax;
mod table_grammar;
mod time_travel;
mod time_zone;

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::Error;

pub use function::OwnFunction;
pub use intercept::{
    Ending, Interceptor, ObjectName, Outcome, Request, StatementKind, add_interceptor, set_user,
    user, wrap_query_planner,
};
pub use optimizer::add_optimizer_rules;
pub use script::{ScriptStatement, split_script, split_script_in};
pub use session::rebuild;
pub use settings::{CATALOG_PREFIX, SESSION_CATALOG, accept_keys, set, settings};
pub use statement::{changed_key, matches_wildcards, quote_name, quote_string};

use crate::intercept::Run;
use crate::statement::Statement;

/// Runs one statement.
///
/// As in Spark, DDL and writes are done when this returns, and a query runs when its frame is
/// collected. A write gives one row, `count`, which can be collected without writing again.
pub async fn execute(ctx: &SessionContext, sql: &str) -> Result<DataFrame> {
    let run = Run::start(ctx);
    let result = parse_and_run(&run, sql).await;
    run.finish(result).await
}

async fn parse_and_run(run: &Run<'_>, sql: &str) -> Result<DataFrame> {
    limits::check_length(sql)?;
    let ctx = run.ctx;
    let (statement, depth) = match split_script_in(ctx, sql).as_slice() {
        [only] => Statement::parse(ctx, only.text)?,
        [] => return Err(Error::invalid("there is no statement to run").into()),
        several => {
            let count = several.len();
            let message = format!("expected one statement, found {count}; use `split_script`");
            return Err(Error::invalid(message).into());
        }
    };
    run.depth.reach(depth).await;
    run.depth.run(Box::pin(statement.run(run))).await
}
