//! Plans a view's query where the view is used.

use std::collections::{BTreeSet, HashSet};

use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::Query;
use lakeway_core::Error;

use super::Planner;
use crate::names::Scope;
use crate::session::{Session, TemporaryView};

const MAX_VIEW_DEPTH: usize = 32;

/// What the names in a query mean.
#[derive(Clone)]
pub(crate) struct Within {
    pub(crate) scope: Scope,
    /// Those that it sees. One that is newer than a view does not hide a table from that view.
    pub(crate) temporary_views: BTreeSet<String>,
}

impl Within {
    pub(crate) fn session(ctx: &SessionContext) -> Self {
        Self { scope: Scope::current(ctx), temporary_views: Session::of(ctx).view_names() }
    }
}

impl Planner<'_> {
    /// Plans the view called `name` on its tables as they are now.
    pub(crate) async fn temporary_view(
        &mut self,
        name: &str,
        view: &TemporaryView,
    ) -> Result<LogicalPlan> {
        let plan = self.view_query(name, view.query.clone(), &view.within).await?;
        name_columns(name, plan, &view.columns)
    }

    async fn view_query(
        &mut self,
        name: &str,
        query: Box<Query>,
        within: &Within,
    ) -> Result<LogicalPlan> {
        let name = name.to_lowercase();
        if self.open_views.contains(&name) {
            let path = self.open_views.join(" -> ");
            Err(Error::invalid(format!("view `{name}` refers to itself: {path} -> {name}")))?;
        }
        if self.open_views.len() == MAX_VIEW_DEPTH {
            Err(Error::unsupported(format!("views nest more than {MAX_VIEW_DEPTH} deep")))?;
        }
        self.open_views.push(name);
        let plan = self.query_within(query, within).await;
        self.open_views.pop();
        plan
    }
}

fn name_columns(view: &str, mut plan: LogicalPlan, names: &[String]) -> Result<LogicalPlan> {
    let columns = plan.schema().columns();
    if !names.is_empty() {
        if names.len() != columns.len() {
            let (named, given) = (names.len(), columns.len());
            Err(Error::invalid(format!(
                "view `{view}` names {named} columns, but its query gives {given}"
            )))?;
        }
        let renamed = columns.into_iter().zip(names).map(|(old, new)| Expr::from(old).alias(new));
        plan = LogicalPlanBuilder::from(plan).project(renamed)?.build()?;
    }
    let mut seen = HashSet::new();
    if let Some(twin) = plan.schema().fields().iter().find(|field| !seen.insert(field.name())) {
        Err(Error::invalid(format!("view `{view}` has two columns called `{}`", twin.name())))?;
    }
    Ok(plan)
}
