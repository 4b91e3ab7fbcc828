//! The statements that DataFusion parses and plans: queries, and its own DDL and DML.

use datafusion::common::TableReference;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{DdlStatement, LogicalPlan, Statement as PlanStatement};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::Statement;
use lakeway_core::Error;

use crate::checks::unsupported;
use crate::names::Scope;
use crate::planner::Planner;
use crate::session::Session;

pub(crate) struct Native(pub(super) Statement);

impl Native {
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
        LogicalPlan::Dml(write) => {
            Session::of(ctx).refuse_view(&write.table_name.to_vec())?;
            let what = format!("this form of {}", write.op.name().to_uppercase());
            refuse_on_lake(&write.table_name, &what)
        }
        LogicalPlan::Ddl(DdlStatement::CreateView(view)) => {
            refuse_on_lake(&view.name, "this way of creating a view")?;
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
