//! Spark's meaning for queries in DataFusion.
//!
//! A query is parsed with Spark's grammar and bound to a DataFusion plan by Spark's rules for
//! names, types and functions. Whatever has no rule here is refused by name, so nothing falls back
//! on another meaning.
//!
//! ```
//! use datafusion::prelude::SessionContext;
//! use lakeway_dialect::{Flavor, Tables, parse_query, plan};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> datafusion::error::Result<()> {
//! let ctx = SessionContext::new();
//! let query = parse_query(r#"SELECT N FROM (SELECT 7 / 2 AS n) WHERE n = "3.5""#)?;
//! let plan = plan(&ctx.state(), &query, &Tables::new(), &Flavor::default())?;
//! assert_eq!(ctx.execute_logical_plan(plan).await?.count().await?, 1);
//! # Ok(())
//! # }
//! ```

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod bind;
mod flavor;
mod functions;
mod kernel;
mod rules;
mod syntax;
mod value;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast::Query;
use lakeway_core::Result;

pub use crate::flavor::Flavor;
pub use crate::functions::function_names;
pub use crate::kernel::KernelCall;
use crate::rules::Rules;
pub use crate::syntax::{SparkDialect, parse_query, tokenize};
use crate::value::Value;

/// The tables of a query, by the names that [`SessionState::resolve_table_references`] finds in it.
pub type Tables = HashMap<TableReference, Arc<dyn TableProvider>>;

/// Plans `query`. Functions that the application has registered in `state` can be called too.
pub fn plan(
    state: &SessionState,
    query: &Query,
    tables: &Tables,
    flavor: &Flavor,
) -> Result<LogicalPlan> {
    let zone = state.config_options().execution.time_zone.as_ref().map(|zone| zone.as_str());
    bind::Binder::new(state, tables, Rules::new(flavor, zone)?).statement(query)
}

/// Spark's `CAST` of `expr`, whose type is `from`.
pub fn cast(expr: Expr, from: &DataType, to: &DataType, flavor: &Flavor) -> Result<Expr> {
    let rules = Rules::new(flavor, None)?;
    Ok(rules.cast(rules.admit(Value::new(expr, from.clone())), to)?.expr)
}
