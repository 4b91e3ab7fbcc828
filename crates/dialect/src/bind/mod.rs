//! From a syntax tree to a plan, by Spark's rules.
//!
//! Names are resolved here, and each computed column gets a name of its own in the plan, such as
//! `total#3`. So DataFusion's rules for names never apply.

mod aggregate;
mod call;
mod expr;
mod from;
mod generator;
mod lambda;
mod literal;
mod naming;
mod pivot;
mod query;
mod scope;
mod select;
mod subquery;
mod window;

use std::cell::Cell;
use std::fmt::Display;

use datafusion::common::Column;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::Query;
use itertools::Itertools;
use lakeway_core::{Error, Result};

pub(crate) use self::call::Call;
use self::scope::{Named, Scope};
use crate::Tables;
use crate::rules::Rules;
use crate::value::Value;

/// How much of a construct an error quotes.
const EXCERPT_CHARS: usize = 80;

pub(crate) struct Binder<'a> {
    pub(crate) state: &'a SessionState,
    tables: &'a Tables,
    pub(crate) rules: Rules,
    columns_made: Cell<usize>,
}

/// A plan, and what the query may call its columns.
#[derive(Clone)]
struct Relation {
    plan: LogicalPlan,
    columns: Vec<Named>,
}

impl<'a> Binder<'a> {
    pub(crate) fn new(state: &'a SessionState, tables: &'a Tables, rules: Rules) -> Self {
        Self { state, tables, rules, columns_made: Cell::new(0) }
    }

    /// Plans `query`, with its columns under their own names.
    pub(crate) fn statement(&self, query: &Query) -> Result<LogicalPlan> {
        let Relation { plan, columns } = self.query(query, &Scope::default())?;
        let uses = columns.iter().counts_by(|column| column.name.clone());
        let (input, exprs) = match plan {
            LogicalPlan::Projection(top) if top.expr.len() == columns.len() => {
                (top.input, top.expr.into_iter().map(Expr::unalias).collect_vec())
            }
            other => (other.into(), columns.iter().map(|c| c.value.expr.clone()).collect()),
        };
        let named = exprs.into_iter().zip(&columns).enumerate().map(|(at, (expr, column))| {
            // DataFusion tells columns of one name apart by their tables.
            let table = (uses[&column.name] > 1).then(|| format!("#{at}"));
            expr.alias_qualified(table, &column.name)
        });
        Ok(LogicalPlanBuilder::from(input).project(named)?.build()?)
    }

    fn fresh(&self, hint: &str) -> Column {
        self.columns_made.set(self.columns_made.get() + 1);
        let hint: String = hint.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
        Column::from_name(format!("{hint}#{}", self.columns_made.get()))
    }

    /// The rows of `plan`, with just `columns`.
    fn project(&self, plan: LogicalPlan, mut columns: Vec<Named>) -> Result<Relation> {
        let exprs = columns.iter_mut().map(|c| self.store(&c.name, &mut c.value)).collect_vec();
        Ok(Relation { plan: LogicalPlanBuilder::from(plan).project(exprs)?.build()?, columns })
    }

    /// Makes `value` stand for a new column, and returns what computes that.
    fn store(&self, hint: &str, value: &mut Value) -> Expr {
        let column = self.fresh(hint);
        std::mem::replace(&mut value.expr, column.clone().into()).alias(column.name)
    }
}

/// `plan` with more columns.
fn extend(plan: LogicalPlan, more: Vec<Expr>) -> Result<LogicalPlan> {
    if more.is_empty() {
        return Ok(plan);
    }
    let all = plan.schema().columns().into_iter().map(Expr::from).chain(more);
    Ok(LogicalPlanBuilder::from(plan).project(all)?.build()?)
}

pub(crate) fn unsupported(what: impl Display) -> Error {
    Error::unsupported(format!("{what} is not supported in Spark's dialect"))
}

fn quoted(construct: &impl Display) -> String {
    format!("`{}`", construct.to_string().chars().take(EXCERPT_CHARS).collect::<String>())
}

/// Fails on the first of these clauses that is there.
fn refuse(clauses: &[(bool, &str)]) -> Result<()> {
    clauses.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(unsupported(name)))
}
