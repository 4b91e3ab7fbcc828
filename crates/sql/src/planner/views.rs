//! Plans a view's query where the view is used.

use std::collections::{BTreeSet, HashSet};

use datafusion::arrow::datatypes::{FieldRef, Schema};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::Query;
use lakeway_core::{Error, ResultExt, View};
use lakeway_dialect::Flavor;

use super::Planner;
use crate::language::{Grammar, Language};
use crate::limits;
use crate::names::{Relation, Scope};
use crate::session::{Session, TemporaryView};
use crate::syntax::Syntax;

const MAX_VIEW_DEPTH: usize = 32;

/// What the words and the names in a query mean.
#[derive(Clone)]
pub(crate) struct Within {
    pub(crate) language: Language,
    pub(crate) scope: Scope,
    /// Those that it sees. One that is newer than a view does not hide a table from that view.
    pub(crate) temporary_views: BTreeSet<String>,
}

impl Within {
    pub(crate) fn session(ctx: &SessionContext) -> Self {
        Self {
            language: Language::of(ctx),
            scope: Scope::current(ctx),
            temporary_views: Session::of(ctx).view_names(),
        }
    }
}

impl Planner<'_> {
    /// Plans the view called `name` on its tables as they are now.
    pub(crate) async fn temporary_view(
        &mut self,
        name: &str,
        view: &TemporaryView,
    ) -> Result<LogicalPlan> {
        self.run.depth.reach(view.depth).await;
        let plan = self.view_query(name, view.query.clone(), &view.within).await?;
        name_columns(name, plan, &view.columns)
    }

    /// Plans a view of a catalog, with the names and types of `columns`.
    pub(super) async fn stored_view(
        &mut self,
        name: &Relation,
        view: &View,
        columns: &Schema,
    ) -> Result<LogicalPlan> {
        let language = Language::of_view(view, &Language::of(self.ctx))?;
        let text = view.sql.trim_end().trim_end_matches(';');
        let depth = limits::depth(&Grammar::new(self.ctx, &language)?.tokenize(text)?);
        self.run.depth.reach(depth).await;
        let query =
            Grammar::new(self.ctx, &language)?.read(text, |syntax: &mut Syntax| syntax.query())?;
        let scope = Scope {
            catalog: view.default_catalog.as_ref().unwrap_or(&name.table.catalog.name).clone(),
            schema: view.default_schema.as_ref().unwrap_or(&name.table.name.schema).clone(),
        };
        // Spark casts a column whose type has changed in ANSI mode, whatever the view's mode.
        let mut casts = Flavor { ansi: true, time_zone: self.zone().map(str::to_owned) };
        if let Language::Spark(Flavor { time_zone: zone @ Some(_), .. }) = &language {
            casts.time_zone.clone_from(zone);
        }
        let within = Within { language, scope, temporary_views: BTreeSet::new() };
        let plan = self.view_query(&name.to_string(), query, &within).await?;
        let sources = sources(&view.query_columns, columns.fields().len(), plan.schema().fields())?;
        let declared = sources.into_iter().zip(columns.fields()).map(|(at, column)| {
            let (table, found) = plan.schema().qualified_field(at);
            let value = lakeway_dialect::cast(
                (table, found).into(),
                found.data_type(),
                column.data_type(),
                &casts,
            );
            Ok(value.context(|| format!("column `{}`", column.name()))?.alias(column.name()))
        });
        let declared: Vec<Expr> = declared.collect::<Result<_>>()?;
        LogicalPlanBuilder::from(plan).project(declared)?.build()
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

/// Which of the query's columns each of the view's `count` is. By `names`, a `SELECT *` goes on
/// working when its table gains a column.
fn sources(names: &[String], count: usize, found: &[FieldRef]) -> Result<Vec<usize>, Error> {
    let is_same_width = found.len() == count;
    if names.len() != count {
        let changed = format!("it has {count} columns, but its query now gives {}", found.len());
        return if is_same_width { Ok((0..count).collect()) } else { Err(Error::invalid(changed)) };
    }
    let source = |(at, name): (usize, &String)| {
        let is_named = |other: &str| other.to_lowercase() == name.to_lowercase();
        let earlier = names[..at].iter().filter(|other| is_named(other)).count();
        let by_name = (0..found.len()).filter(|at| is_named(found[*at].name())).nth(earlier);
        // Each engine has its own way to name an expression.
        let is_expression = name.contains(|c: char| !c.is_alphanumeric() && c != '_');
        let gone = || Error::invalid(format!("its query no longer gives the column `{name}`"));
        by_name.or((is_expression && is_same_width).then_some(at)).ok_or_else(gone)
    };
    names.iter().enumerate().map(source).collect()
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
