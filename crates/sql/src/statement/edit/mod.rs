//! `DELETE`, `UPDATE` and `MERGE`, each as one query that gives the rows to remove and to add.
//!
//! DataFusion's own hooks for them lose a `WHERE` that is false or has a subquery.

pub(super) mod functions;
mod merge;
mod parse;
mod target;

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, lit};
use datafusion::sql::sqlparser::ast::{Expr, TableFactor, With};
use lakeway_core::{EditKind, ResultExt, RowEdit};

use self::target::Target;
use crate::intercept::{Run, StatementKind};
use crate::names::{Name, Relation};
use crate::planner::{Planner, tree};

pub(super) struct Edit {
    with: Option<With>,
    target: Name,
    alias: String,
    body: Body,
}

enum Body {
    Delete { filter: Option<Expr> },
    Update { assignments: Vec<Assignment>, filter: Option<Expr> },
    Merge(Box<Merge>),
}

struct Merge {
    source: TableFactor,
    on: Expr,
    clauses: Vec<Clause>,
}

/// `column = value`, or `column.field = value`.
struct Assignment {
    path: Vec<String>,
    value: Expr,
}

struct Clause {
    when: When,
    condition: Option<Expr>,
    action: Action,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum When {
    Matched,
    NotMatched,
    NotMatchedBySource,
}

enum Action {
    Delete,
    /// `UPDATE SET *` or `INSERT *`.
    CopySource,
    /// `UPDATE SET ...` or `INSERT (...) VALUES (...)`.
    Assign(Vec<Assignment>),
    /// `INSERT VALUES (...)`.
    Values(Vec<Expr>),
}

/// An edit that is ready to apply.
pub(super) struct Planned {
    pub(super) relation: Relation,
    pub(super) target: Arc<dyn RowEdit>,
    pub(super) changes: LogicalPlan,
}

impl Edit {
    pub(super) fn kind(&self) -> (EditKind, StatementKind) {
        match self.body {
            Body::Delete { .. } => (EditKind::Delete, StatementKind::Delete),
            Body::Update { .. } => (EditKind::Update, StatementKind::Update),
            Body::Merge(_) => (EditKind::Merge, StatementKind::Merge),
        }
    }

    pub(super) async fn plan(self, run: &Run<'_>) -> Result<Planned> {
        let mut planner = Planner::new(run);
        let source = match &self.body {
            Body::Merge(merge) => vec![merge.source.clone()],
            _ => Vec::new(),
        };
        let source = tree::prefixed(self.with.clone(), tree::select(Vec::new(), source, None)?)?;
        let loaded = planner.target(&self.target, Some(&source)).await?;
        let (kind, _) = self.kind();
        let table = Arc::clone(loaded.in_lake()?);
        let relation = loaded.relation;
        let edit = table.edit(kind).context(|| format!("table `{relation}`"))?;
        let mut target = Target::new(planner, self.with, self.alias, table, &edit)?;
        let changes = match self.body {
            Body::Delete { filter } => {
                let (rows, _) = target.select(Vec::new(), vec![target.factor()?], filter).await?;
                target.changes(rows, target.identity(), None)?
            }
            Body::Update { assignments, filter } => {
                let (places, values) = target.places(assignments)?;
                let (rows, values) = target.select(values, vec![target.factor()?], filter).await?;
                let row = target.assign(target.old_row(), &places, values, rows.schema())?;
                target.changes(rows, target.identity(), Some((lit(true), row)))?
            }
            Body::Merge(merge) => merge.plan(&mut target).await?,
        };
        Ok(Planned { relation, target: edit, changes })
    }
}
