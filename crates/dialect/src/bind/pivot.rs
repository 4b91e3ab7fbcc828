//! `PIVOT`.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, Operator};
use datafusion::sql::sqlparser::ast::{self, ExprWithAlias};
use itertools::Itertools;
use lakeway_core::Result;

use super::aggregate::Grouping;
use super::scope::{Named, Scope};
use super::{Binder, Relation, naming};
use crate::value::Value;

impl Binder<'_> {
    /// Groups by the columns that it does not use, with each aggregate once for each value.
    pub(super) fn pivot(
        &self,
        Relation { plan, columns }: Relation,
        aggregates: &[ExprWithAlias],
        by: &ast::Expr,
        values: &[ExprWithAlias],
        scope: &Scope,
    ) -> Result<Relation> {
        let scope = &scope.over(&columns);
        let bind = |item: &ExprWithAlias| -> Result<Named> {
            let name = item.alias.as_ref().map(|alias| alias.value.clone());
            Ok(Named::new(
                name.unwrap_or_else(|| naming::column_name(&item.expr)),
                self.expr(&item.expr, scope)?,
            ))
        };
        let (aggregates, by) =
            (aggregates.iter().map(bind).collect::<Result<Vec<_>>>()?, self.expr(by, scope)?);
        let uses = aggregates.iter().map(|it| &it.value.expr).chain([&by.expr]);
        let used = uses.flat_map(Expr::column_refs).collect_vec();
        let is_key =
            |column: &&Named| column.value.expr.try_as_col().is_some_and(|it| !used.contains(&it));
        let mut items =
            columns.iter().filter(|column| !column.is_hidden).filter(is_key).cloned().collect_vec();
        let keys = items.iter().map(|key| key.value.expr.clone()).collect();

        // If all are numbers, Spark gives NULL for a value without rows, even as a count.
        let is_number = |of: &DataType| of.is_numeric() || *of == DataType::Boolean;
        let needs_rows = aggregates.iter().all(|aggregate| is_number(&aggregate.value.data_type));
        for value in values {
            let Named { name, value, .. } = bind(value)?;
            let value = self.rules.cast(value, &by.data_type)?;
            let is_value = self.rules.compare(by.clone(), Operator::IsNotDistinctFrom, value)?.expr;
            for aggregate in &aggregates {
                let mut value = aggregate.value.clone();
                if needs_rows {
                    value = value.only_if(self.define("count(1) > 0", Vec::new())?.expr);
                }
                let name = if aggregates.len() == 1 {
                    name.clone()
                } else {
                    format!("{name}_{}", aggregate.name)
                };
                items.push(Named::new(
                    name,
                    Value::new(filtered(value.expr, &is_value)?, value.data_type),
                ));
            }
        }
        let mut uses = items.iter_mut().map(|item| &mut item.value.expr).collect_vec();
        let plan = self.aggregate(plan, Grouping { keys, sets: None }, &mut uses, None)?;
        self.project(plan, items)
    }
}

fn filtered(expr: Expr, condition: &Expr) -> Result<Expr> {
    let filtered = expr.transform_up(|mut part| {
        let Expr::AggregateFunction(call) = &mut part else { return Ok(Transformed::no(part)) };
        let conditions =
            call.params.filter.take().map(|own| *own).into_iter().chain([condition.clone()]);
        call.params.filter = conjunction(conditions).map(Box::new);
        Ok(Transformed::yes(part))
    });
    Ok(filtered?.data)
}
