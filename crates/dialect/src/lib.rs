//! Spark's meaning for queries in DataFusion.

mod flavor;
mod syntax;

use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;

pub use crate::flavor::Flavor;
pub use crate::syntax::{SparkDialect, parse_query, tokenize};

/// Plans `statement` on the tables of `state`.
pub async fn plan(state: &SessionState, statement: Statement, _: &Flavor) -> Result<LogicalPlan> {
    state.statement_to_plan(statement).await
}
