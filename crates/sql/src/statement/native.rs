//! The statements that DataFusion parses and plans: queries, `INSERT`, and its own DDL.

use datafusion::common::TableReference;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::config::SqlParserOptions;
use datafusion::error::Result;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{DdlStatement, LogicalPlan, Statement as PlanStatement, WriteOp};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::dialect::Dialect;
use lakeway_core::Error;

use crate::checks::{TIME_TRAVEL, unsupported};
use crate::names::Scope;
use crate::planner::Planner;

pub(crate) struct Native(Statement);

impl Native {
    pub(super) fn parse(
        sql: &str,
        dialect: &dyn Dialect,
        options: &SqlParserOptions,
    ) -> Result<Self> {
        let mut parser = DFParserBuilder::new(sql)
            .with_dialect(dialect)
            .with_recursion_limit(options.recursion_limit.get())
            .build()?;
        match parser.parse_statements() {
            Ok(mut statements) => match statements.pop_front() {
                Some(statement) if statements.is_empty() => Ok(Self(statement)),
                _ => Err(Error::invalid("expected one statement").into()),
            },
            Err(_) if has_time_travel(sql) => Err(unsupported(TIME_TRAVEL).into()),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn run(self, ctx: &SessionContext) -> Result<DataFrame> {
        let mut planner = Planner::new(ctx);
        let plan = planner.statement(self.0).await?;
        let mut writes = false;
        plan.apply(|node| {
            writes |= matches!(node, LogicalPlan::Dml(_) | LogicalPlan::Copy(_));
            check(ctx, node, planner.uses_lake()).map(|()| TreeNodeRecursion::Continue)
        })?;
        let runs_now =
            writes && !matches!(plan, LogicalPlan::Explain(_) | LogicalPlan::Statement(_));
        let frame = ctx.execute_logical_plan(plan).await?;
        if runs_now { ctx.read_batches(frame.collect().await?) } else { Ok(frame) }
    }
}

/// Only explains a syntax error, so a match inside a string does no harm.
fn has_time_travel(sql: &str) -> bool {
    let sql = sql.to_ascii_uppercase();
    let words: Vec<&str> = sql.split_whitespace().collect();
    words.windows(3).any(|words| {
        matches!(words, ["VERSION" | "TIMESTAMP" | "SYSTEM_VERSION" | "SYSTEM_TIME", "AS", "OF"])
    })
}

/// Refuses what DataFusion would get wrong on a lake table.
fn check(ctx: &SessionContext, node: &LogicalPlan, uses_lake: bool) -> Result<()> {
    let refuse_on_lake = |name: &TableReference, what: &str| -> Result<()> {
        let table = Scope::current(ctx).table(ctx, &name.to_vec())?;
        match table.catalog.lake() {
            Some(_) => Err(unsupported(what).context(format!("`{table}`")).into()),
            None => Ok(()),
        }
    };
    let refuse_stale = |what: &str| -> Result<()> {
        if uses_lake {
            Err(Error::unsupported(format!(
                "{what} would keep reading lake tables as they are now; use CREATE TEMPORARY VIEW"
            )))?;
        }
        Ok(())
    };
    match node {
        LogicalPlan::Dml(write) => match &write.op {
            WriteOp::Insert(InsertOp::Append) => Ok(()),
            other => refuse_on_lake(&write.table_name, &other.name().to_uppercase()),
        },
        LogicalPlan::Ddl(DdlStatement::CreateView(view)) => {
            refuse_on_lake(&view.name, "a view that is not TEMPORARY")?;
            refuse_stale("this view")
        }
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => {
            refuse_on_lake(&table.name, "this way of creating a table")
        }
        LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table)) => {
            refuse_on_lake(&table.name, "this way of creating a table")
        }
        LogicalPlan::Statement(PlanStatement::Prepare(_)) => refuse_stale("a prepared statement"),
        _ => Ok(()),
    }
}
