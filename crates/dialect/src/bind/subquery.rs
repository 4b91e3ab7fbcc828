//! Subqueries in expressions.
//!
//! DataFusion makes a join of `EXISTS` and `IN` only in a filter, and there it takes an unknown `IN`
//! for false. So all but the plain cases become joins here.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, JoinType, TableReference};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, exists, in_subquery, lit, scalar_subquery, when,
};
use datafusion::optimizer::decorrelate::PullUpCorrelatedExpr;
use datafusion::sql::sqlparser::ast::{self, Query};
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::scope::Scope;
use super::select::{outermost, substitute};
use super::{Binder, Relation, unsupported};
use crate::value::Value;

pub(super) fn is_test(expr: &Expr) -> bool {
    matches!(expr, Expr::Exists(_) | Expr::InSubquery(_))
}

fn is_correlated(plan: &LogicalPlan) -> bool {
    !plan.all_out_ref_exprs().is_empty()
}

impl Binder<'_> {
    pub(super) fn scalar_subquery(&self, query: &Query, scope: &Scope) -> Result<Value> {
        let Relation { plan, columns } = self.subquery(query, true, scope)?;
        match &columns[..] {
            [only] => Ok(Value::new(scalar_subquery(Arc::new(plan)), only.value.data_type.clone())),
            _ => Err(Error::invalid("a subquery that stands for a value must have one column")),
        }
    }

    pub(super) fn exists(&self, query: &Query, scope: &Scope) -> Result<Value> {
        Ok(Value::boolean(exists(Arc::new(self.subquery(query, false, scope)?.plan))))
    }

    pub(super) fn in_subquery(
        &self,
        wanted: &ast::Expr,
        query: &Query,
        scope: &Scope,
    ) -> Result<Value> {
        let Relation { plan, mut columns } = self.subquery(query, false, scope)?;
        let wanted = if let ast::Expr::Tuple(all) = wanted {
            &all[..]
        } else {
            std::slice::from_ref(wanted)
        };
        if wanted.len() != columns.len() {
            Err(Error::invalid("the sides of IN have different numbers of columns"))?;
        }
        let mut values = Vec::new();
        for (wanted, column) in wanted.iter().zip(&mut columns) {
            let pair =
                self.rules.unify("IN", vec![self.expr(wanted, scope)?, column.value.clone()])?;
            values.push(pair[0].clone());
            column.value = pair[1].clone();
        }
        let wanted = self.define(if values.len() == 1 { "$1" } else { "struct(*)" }, values)?;
        Ok(Value::boolean(in_subquery(wanted.expr, Arc::new(self.project(plan, columns)?.plan))))
    }

    /// Refuses the correlations that DataFusion would move past something that they change.
    fn subquery(&self, query: &Query, is_scalar: bool, scope: &Scope) -> Result<Relation> {
        let relation = self.query(query, &scope.inner())?;
        let is_obstacle = |node: &LogicalPlan| match node {
            LogicalPlan::Window(window) => is_correlated(&window.input),
            LogicalPlan::Limit(limit) => limit.skip.is_some() && is_correlated(&limit.input),
            LogicalPlan::Aggregate(groups) => {
                let has_sets = matches!(groups.group_expr[..], [Expr::GroupingSet(_)]);
                (has_sets || (groups.group_expr.is_empty() && !is_scalar)) && is_correlated(node)
            }
            LogicalPlan::Join(join) => match join.join_type {
                JoinType::Inner => false,
                JoinType::Right | JoinType::Full => is_correlated(node),
                _ => is_correlated(&join.right),
            },
            _ => false,
        };
        if relation.plan.exists(|node| Ok(is_obstacle(node)))? {
            return Err(unsupported(
                "an outer column below a window, an aggregate, OFFSET or an outer join",
            ));
        }
        Ok(relation)
    }

    pub(super) fn filter(&self, mut plan: LogicalPlan, condition: Expr) -> Result<LogicalPlan> {
        let is_late =
            |part: &Expr| matches!(part, Expr::AggregateFunction(_) | Expr::WindowFunction(_));
        if condition.exists(|part| Ok(is_late(part)))? {
            Err(Error::invalid(
                "WHERE cannot have an aggregate, nor it or HAVING a window function",
            ))?;
        }
        let is_one_column = |test: &InSubquery| test.subquery.subquery.schema().fields().len() == 1;
        let (mut plain, mut others) = (Vec::new(), Vec::new());
        for part in split_conjunction_owned(condition) {
            match (&part, if let Expr::Not(inner) = &part { inner.as_ref() } else { &part }) {
                (Expr::InSubquery(test), _) if is_one_column(test) => plain.push(part),
                (_, Expr::InSubquery(test))
                    if is_one_column(test) && !is_correlated(&test.subquery.subquery) =>
                {
                    plain.push(Expr::InSubquery(InSubquery { negated: true, ..test.clone() }));
                }
                (_, Expr::Exists(_)) => plain.push(part),
                _ if part.exists(|inner| Ok(is_test(inner)))? => others.push(part),
                _ => plain.push(part),
            }
        }
        if let Some(condition) = conjunction(plain) {
            plan = LogicalPlanBuilder::from(plan).filter(condition)?.build()?;
        }
        if let Some(mut condition) = conjunction(others) {
            plan = self.three_valued(plan, &mut [&mut condition])?;
            plan = LogicalPlanBuilder::from(plan).filter(condition)?.build()?;
        }
        Ok(plan)
    }

    /// The same as [`three_valued`](Self::three_valued), outside of a filter. There Spark gives false
    /// for an `IN` or a `NOT IN` that is unknown.
    pub(super) fn join_tests(
        &self,
        plan: LogicalPlan,
        uses: &mut [&mut Expr],
    ) -> Result<LogicalPlan> {
        let is_in = |expr: &Expr| matches!(expr, Expr::InSubquery(_));
        let is_in_or_not =
            |expr: &Expr| is_in(expr) || matches!(expr, Expr::Not(inner) if is_in(inner));
        let tests = outermost(uses.iter().map(|expr| &**expr), is_in_or_not)?;
        let settled = tests.into_iter().map(|test| (test.clone(), test.is_true())).collect_vec();
        uses.iter_mut().try_for_each(|expr| substitute(expr, &settled))?;
        self.three_valued(plan, uses)
    }

    /// Computes each `EXISTS` and `IN` of `uses`, and makes those read the results.
    fn three_valued(&self, mut plan: LogicalPlan, uses: &mut [&mut Expr]) -> Result<LogicalPlan> {
        let mut stored = Vec::new();
        for test in outermost(uses.iter().map(|expr| &**expr), is_test)? {
            let result = match &test {
                Expr::Exists(Exists { subquery, .. }) => {
                    let rows = LogicalPlanBuilder::from(Arc::clone(&subquery.subquery));
                    let rows =
                        if is_correlated(rows.plan()) { rows } else { rows.limit(0, Some(1))? };
                    self.mark(&mut plan, rows.build()?, Vec::new())?
                }
                Expr::InSubquery(test) => self.membership(&mut plan, test)?,
                _ => continue,
            };
            stored.push((test, result));
        }
        uses.iter_mut().try_for_each(|expr| substitute(expr, &stored))?;
        Ok(plan)
    }

    /// `IN`, with all three of its answers.
    fn membership(&self, plan: &mut LogicalPlan, test: &InSubquery) -> Result<Expr> {
        let mut rows = test.subquery.subquery.as_ref().clone();
        let found = rows.schema().columns().into_iter().map(Expr::from).collect_vec();
        let wanted = match test.expr.as_ref() {
            Expr::ScalarFunction(tuple) if found.len() > 1 => tuple.args.clone(),
            only => vec![only.clone()],
        };
        let equal = wanted.iter().zip(&found).map(|(a, b)| a.clone().eq(b.clone())).collect_vec();
        let is_there = self.mark(plan, rows.clone(), equal.clone())?;
        let not_unequal = match (&wanted[..], &found[..]) {
            // Two rows say all that matters, which spares comparing every pair.
            ([wanted], [found]) if !is_correlated(&rows) => {
                let is_null = self.fresh("is_null");
                let nulls = LogicalPlanBuilder::from(rows)
                    .project([found.clone().is_null().alias(&is_null.name)])?;
                rows = nulls.distinct()?.build()?;
                vec![wanted.clone().is_null().or(is_null.into())]
            }
            _ => equal.into_iter().map(Expr::is_not_false).collect(),
        };
        let may_be_there = self.mark(plan, rows, not_unequal)?;
        Ok(when(is_there, lit(true)).when(!may_be_there, lit(false)).end()?)
    }

    /// Adds a column to `plan`: whether one of `rows` meets `conditions`.
    fn mark(
        &self,
        plan: &mut LogicalPlan,
        rows: LogicalPlan,
        conditions: Vec<Expr>,
    ) -> Result<Expr> {
        let mut pull_up = PullUpCorrelatedExpr::new();
        let rows = rows.rewrite(&mut pull_up)?.data;
        if !pull_up.can_pull_up {
            return Err(unsupported("this use of an outer column in a subquery"));
        }
        let table = TableReference::bare(self.fresh("subquery").name);
        let condition = conjunction(conditions.into_iter().chain(pull_up.join_filters));
        let condition = condition.unwrap_or(lit(true)).transform_up(|part| match part {
            Expr::Column(column) if rows.schema().has_column(&column) => {
                Ok(Transformed::yes(column.with_relation(table.clone()).into()))
            }
            Expr::OuterReferenceColumn(_, column) => Ok(Transformed::yes(column.into())),
            other => Ok(Transformed::no(other)),
        })?;
        let rows = LogicalPlanBuilder::from(rows).alias(table.clone())?.build()?;
        let joined = LogicalPlanBuilder::from(std::mem::take(plan));
        *plan = joined.join_on(rows, JoinType::LeftMark, [condition.data])?.build()?;
        Ok(Column::new(Some(table), "mark").into())
    }
}
