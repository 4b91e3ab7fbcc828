//! `WITH`, set operations, `VALUES`, `ORDER BY` and `LIMIT`.

use std::rc::Rc;

use datafusion::common::Column;
use datafusion::functions_window::row_number::row_number;
use datafusion::logical_expr::{Expr, ExprFunctionExt, LogicalPlanBuilder, SortExpr};
use datafusion::sql::sqlparser::ast::{
    self, LimitClause, OrderByExpr, OrderByKind, OrderByOptions, Query, SetExpr, SetOperator,
    SetQuantifier, Values,
};
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::scope::{Cte, Named, Scope};
use super::{Binder, Relation, quoted, refuse, unsupported};
use crate::value::Value;

impl Binder<'_> {
    #[recursive::recursive]
    pub(super) fn query(&self, query: &Query, scope: &Scope) -> Result<Relation> {
        refuse(&[
            (query.with.as_ref().is_some_and(|with| with.recursive), "WITH RECURSIVE"),
            (query.fetch.is_some(), "FETCH"),
            (!query.locks.is_empty() || query.for_clause.is_some(), "FOR after a query"),
            (!query.pipe_operators.is_empty(), "`|>`"),
        ])?;
        let mut ctes = scope.ctes.to_vec();
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            let mut relation = self.query(&cte.query, &Scope { ctes: &ctes, ..*scope })?;
            relation.rename(&cte.alias)?;
            ctes.push(Rc::new(Cte {
                name: cte.alias.name.value.clone(),
                relation,
                is_used: false.into(),
            }));
        }
        let scope = &Scope { ctes: &ctes, ..*scope };
        let order = query.order_by.as_ref().map(|order| &order.kind);
        let mut relation = match (query.body.as_ref(), order) {
            (SetExpr::Select(select), _) => self.select(select, order, scope)?,
            (body, None) => self.body(body, scope)?,
            (body, Some(order)) => {
                let Relation { plan, columns } = self.body(body, scope)?;
                let keys = self.order(order, &columns, &scope.over(&columns))?;
                Relation { plan: LogicalPlanBuilder::from(plan).sort(keys)?.build()?, columns }
            }
        };
        match &query.limit_clause {
            None => {}
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                let count = |count| self.count(count, scope);
                let skip = offset.as_ref().map(|offset| count(&offset.value)).transpose()?;
                let fetch = limit.as_ref().map(count).transpose()?;
                let plan = LogicalPlanBuilder::from(relation.plan);
                relation.plan = plan.limit(skip.unwrap_or(0), fetch)?.build()?;
            }
            Some(other) => return Err(unsupported(quoted(other))),
        }
        Ok(relation)
    }

    fn count(&self, count: &ast::Expr, scope: &Scope) -> Result<usize> {
        let number = self.constant(self.expr(count, scope)?)?.as_integer();
        let number = number.and_then(|number| usize::try_from(number).ok());
        number.ok_or_else(|| Error::invalid(format!("{} is not a number of rows", quoted(count))))
    }

    /// The keys of an `ORDER BY`, in which a number is one of `items`.
    pub(super) fn order(
        &self,
        order: &OrderByKind,
        items: &[Named],
        scope: &Scope,
    ) -> Result<Vec<SortExpr>> {
        let key =
            |key: &OrderByExpr| sort_key(self.item_or(&key.expr, items, scope)?, &key.options);
        match order {
            OrderByKind::Expressions(keys) => keys.iter().map(key).collect(),
            OrderByKind::All(options) => {
                items.iter().map(|item| sort_key(item.value.clone(), options)).collect()
            }
        }
    }

    pub(super) fn item_or(&self, key: &ast::Expr, items: &[Named], scope: &Scope) -> Result<Value> {
        if let ast::Expr::Value(literal) = key
            && let ast::Value::Number(digits, false) = &literal.value
            && let Ok(position) = digits.parse::<usize>()
        {
            let item = position.checked_sub(1).and_then(|at| items.get(at));
            let absent = || Error::invalid(format!("the select list has no item {position}"));
            return Ok(item.ok_or_else(absent)?.value.clone());
        }
        self.expr(key, scope)
    }

    #[recursive::recursive]
    fn body(&self, body: &SetExpr, scope: &Scope) -> Result<Relation> {
        match body {
            SetExpr::Select(select) => self.select(select, None, scope),
            SetExpr::Query(query) => self.query(query, scope),
            SetExpr::Values(values) => self.values(values, scope),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let keeps_repeats = match set_quantifier {
                    SetQuantifier::All => true,
                    SetQuantifier::Distinct | SetQuantifier::None => false,
                    other => return Err(unsupported(format!("{op} {other}"))),
                };
                self.combine(self.body(left, scope)?, *op, keeps_repeats, self.body(right, scope)?)
            }
            other => Err(unsupported(quoted(other))),
        }
    }

    fn combine(
        &self,
        mut left: Relation,
        op: SetOperator,
        keeps_repeats: bool,
        mut right: Relation,
    ) -> Result<Relation> {
        if left.columns.len() != right.columns.len() {
            let (left, right) = (left.columns.len(), right.columns.len());
            return Err(Error::invalid(format!(
                "the sides of {op} have {left} and {right} columns"
            )));
        }
        for (a, b) in left.columns.iter_mut().zip(&mut right.columns) {
            let common = self
                .rules
                .common_type(&op.to_string(), [&a.value.data_type, &b.value.data_type])?;
            a.value = self.rules.cast(a.value.clone(), &common)?;
            b.value = self.rules.cast(b.value.clone(), &common)?;
        }
        let Relation { plan: left, columns } = self.project(left.plan, left.columns)?;
        let plan = if op == SetOperator::Union {
            let names = left.schema().field_names();
            let same_names =
                right.columns.into_iter().zip(names).map(|(c, name)| c.value.expr.alias(name));
            let right = LogicalPlanBuilder::from(right.plan).project(same_names)?.build()?;
            let all = LogicalPlanBuilder::from(left).union(right)?;
            if keeps_repeats { all } else { all.distinct()? }.build()?
        } else {
            let mut sides = [left, self.project(right.plan, right.columns)?.plan];
            // DataFusion does not count repeats. Numbered, they are distinct rows.
            for side in sides.iter_mut().filter(|_| keeps_repeats) {
                let row = side.schema().columns().into_iter().map(Expr::from).collect();
                let number =
                    row_number().partition_by(row).build()?.alias(self.fresh("repeat").name);
                *side = LogicalPlanBuilder::from(side.clone()).window([number])?.build()?;
            }
            let [left, right] = sides;
            match op {
                SetOperator::Intersect => {
                    LogicalPlanBuilder::intersect(left, right, keeps_repeats)?
                }
                _ => LogicalPlanBuilder::except(left, right, keeps_repeats)?,
            }
        };
        self.project(plan, columns)
    }

    fn values(&self, values: &Values, scope: &Scope) -> Result<Relation> {
        let width = values.rows.iter().map(|row| row.content.len()).all_equal_value();
        let width = width.map_err(|_| Error::invalid("the rows of VALUES differ in length"))?;
        let mut rows = vec![Vec::new(); values.rows.len()];
        for at in 0..width {
            let cells = values.rows.iter().map(|row| self.expr(&row.content[at], scope));
            for (row, cell) in
                rows.iter_mut().zip(self.rules.unify("VALUES", cells.try_collect()?)?)
            {
                row.push(cell.expr);
            }
        }
        let plan = LogicalPlanBuilder::values(rows)?.build()?;
        let columns = plan.schema().iter().enumerate().map(|(at, (table, field))| {
            let value = Value::new(Column::from((table, field)).into(), field.data_type().clone());
            Named::new(format!("col{}", at + 1), value)
        });
        self.project(plan.clone(), columns.collect())
    }
}

/// NULL is the least value.
pub(super) fn sort_key(value: Value, options: &OrderByOptions) -> Result<SortExpr> {
    let ascends = match options.sort {
        None | Some(ast::OrderBySort::Asc) => true,
        Some(ast::OrderBySort::Desc) => false,
        Some(ast::OrderBySort::Using(_)) => return Err(unsupported("ORDER BY ... USING")),
    };
    Ok(value.expr.sort(ascends, options.nulls_first.unwrap_or(ascends)))
}
