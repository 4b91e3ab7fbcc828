//! Tables and joins.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::{TableFunctionArgs, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, JoinType, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::functions_table::range;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Operator};
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast::{
    FunctionArg, Ident, Join, JoinConstraint, JoinOperator, ObjectName, PivotValueSource,
    TableAlias, TableFactor, TableWithJoins,
};
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::scope::{Named, Scope, find, same};
use super::select::outermost;
use super::subquery::is_test;
use super::{Binder, Relation, extend, quoted, refuse, unsupported};
use crate::value::Value;

impl Relation {
    fn one_row() -> Result<Self> {
        Ok(Self { plan: LogicalPlanBuilder::empty(true).build()?, columns: Vec::new() })
    }

    pub(super) fn rename(&mut self, alias: &TableAlias) -> Result<()> {
        self.columns.retain(|column| !column.is_hidden);
        let (named, given) = (alias.columns.len(), self.columns.len());
        if named != 0 && named != given {
            Err(Error::invalid(format!("`{alias}` names {named} columns of {given}")))?;
        }
        for (at, column) in self.columns.iter_mut().enumerate() {
            column.table = vec![alias.name.value.clone()];
            if let Some(new) = alias.columns.get(at) {
                column.name.clone_from(&new.name.value);
            }
        }
        Ok(())
    }
}

impl Binder<'_> {
    /// A comma is a join like any other: `a, b JOIN c` may compare `a` with `c`.
    ///
    /// `beside` are the columns to the left, with which none of the plan's may be confused.
    pub(super) fn joined(
        &self,
        tables: &[TableWithJoins],
        beside: &[Named],
        scope: &Scope,
    ) -> Result<Relation> {
        let mut all: Option<Relation> = None;
        for TableWithJoins { relation, joins } in tables {
            let mut left = match all {
                None => self.factor(relation, beside, scope)?,
                Some(left) => self.join(
                    left,
                    JoinType::Inner,
                    &JoinConstraint::None,
                    relation,
                    beside,
                    scope,
                )?,
            };
            for join in joins {
                let (kind, constraint) = join_type(join)?;
                left = self.join(left, kind, constraint, &join.relation, beside, scope)?;
            }
            all = Some(left);
        }
        all.map_or_else(Relation::one_row, Ok)
    }

    #[recursive::recursive]
    fn factor(&self, factor: &TableFactor, beside: &[Named], scope: &Scope) -> Result<Relation> {
        let (mut relation, alias) = match factor {
            TableFactor::Table { name, alias, args: Some(args), .. } => {
                (self.table_function(name, &args.args, scope)?, alias)
            }
            TableFactor::Table { name, alias, version, sample, .. } => {
                refuse(&[
                    (version.is_some(), "this time travel"),
                    (sample.is_some(), "TABLESAMPLE"),
                ])?;
                (self.table(name, alias.as_ref(), beside, scope)?, alias)
            }
            TableFactor::Derived { subquery, alias, sample, .. } => {
                refuse(&[(sample.is_some(), "TABLESAMPLE")])?;
                (self.query(subquery, scope)?, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                (self.joined(std::slice::from_ref(table_with_joins), beside, scope)?, alias)
            }
            TableFactor::Pivot {
                table,
                aggregate_functions,
                value_column,
                value_source: PivotValueSource::List(values),
                default_on_null: None,
                alias,
            } if let [by] = &value_column[..] => {
                let input = self.factor(table, beside, scope)?;
                (self.pivot(input, aggregate_functions, by, values, scope)?, alias)
            }
            TableFactor::Pivot { .. } => return Err(unsupported("this form of PIVOT")),
            TableFactor::Unpivot { .. } => return Err(unsupported("UNPIVOT")),
            other => return Err(unsupported(quoted(other))),
        };
        alias.iter().try_for_each(|alias| relation.rename(alias))?;
        Ok(relation)
    }

    fn table(
        &self,
        name: &ObjectName,
        alias: Option<&TableAlias>,
        beside: &[Named],
        scope: &Scope,
    ) -> Result<Relation> {
        let written = name.0.iter().filter_map(|part| part.as_ident()).collect_vec();
        if let [only] = written[..]
            && let Some(cte) = scope.ctes.iter().rfind(|cte| same(&cte.name, &only.value))
        {
            let Relation { plan, columns } = cte.relation.clone();
            // Spark would draw the values once for both uses.
            let is_random =
                |node: &LogicalPlan| Ok(node.expressions().iter().any(Expr::is_volatile));
            if cte.is_used.replace(true) && plan.exists(is_random)? {
                return Err(unsupported(format!(
                    "a second use of `{only}`, which has random values,"
                )));
            }
            return self.project(plan, columns);
        }
        let lowercase = self.state.config_options().sql_parser.enable_ident_normalization;
        let reference = object_name_to_table_reference(name.clone(), lowercase)?;
        let absent = || Error::not_found(format!("table `{name}` does not exist"));
        let table = self.tables.get(&reference).ok_or_else(absent)?;

        // The plan has the query's name for the table, unless another table in sight has it too.
        let mut label = alias.map_or(reference.table(), |alias| &alias.name.value).to_owned();
        if lowercase && alias.is_some_and(|alias| alias.name.quote_style.is_none()) {
            label.make_ascii_lowercase();
        }
        let outer = std::iter::successors(scope.outer, |scope| scope.outer);
        let in_sight = beside.iter().chain(outer.flat_map(|scope| scope.columns));
        let mut labels = in_sight.filter_map(|c| c.value.expr.try_as_col()?.relation.as_ref());
        if labels.any(|other| other.table() == label) {
            label = self.fresh(&label).name;
        }
        let plan = scan(reference, table)?.alias(TableReference::bare(label))?.build()?;
        let table = written.iter().map(|part| part.value.clone()).collect_vec();
        let columns = columns_of(&plan).map(|column| Named { table: table.clone(), ..column });
        Ok(Relation { columns: columns.collect(), plan })
    }

    fn table_function(
        &self,
        name: &ObjectName,
        args: &[FunctionArg],
        scope: &Scope,
    ) -> Result<Relation> {
        if !same(&name.to_string(), "range") {
            let generator = self.generator(name, args, scope)?;
            let generator =
                generator.ok_or_else(|| unsupported(format!("the table function `{name}`")))?;
            return self.generate(Relation::one_row()?, generator);
        }
        // A fourth argument only says how to spread the work.
        let bounds = self.arguments(args, scope)?.into_iter().take(3);
        let bounds =
            bounds.map(|bound| Ok(self.constant(self.rules.cast(bound, &DataType::Int64)?)?.expr));
        let bounds: Vec<Expr> = bounds.collect::<Result<_>>()?;
        let table =
            range().create_table_provider_with_args(TableFunctionArgs::new(&bounds, self.state))?;
        let plan = scan("range".into(), &table)?.build()?;
        let columns = columns_of(&plan).map(|column| Named::new("id", column.value)).collect();
        self.project(plan, columns)
    }

    fn join(
        &self,
        left: Relation,
        kind: JoinType,
        constraint: &JoinConstraint,
        right: &TableFactor,
        beside: &[Named],
        scope: &Scope,
    ) -> Result<Relation> {
        let right = match right {
            TableFactor::Function { lateral: true, name, args, alias, .. }
                if kind == JoinType::Inner && *constraint == JoinConstraint::None =>
            {
                let generator = self.generator(name, args, &scope.over(&left.columns))?;
                let mut generator = generator.ok_or_else(|| unsupported(quoted(right)))?;
                if let Some(TableAlias { name, columns, .. }) = alias {
                    generator.rename(
                        Some(name),
                        &columns.iter().map(|c| c.name.clone()).collect_vec(),
                    )?;
                }
                return self.generate(left, generator);
            }
            TableFactor::Derived { lateral: true, .. } => Err(unsupported("a LATERAL subquery"))?,
            _ => self.factor(right, &[beside, &left.columns].concat(), scope)?,
        };
        let mut columns = [&left.columns[..], &right.columns].concat();
        let shared: Vec<Ident> = match constraint {
            JoinConstraint::Using(names) => {
                names.iter().filter_map(|name| name.0.last()?.as_ident().cloned()).collect()
            }
            JoinConstraint::Natural => {
                // Spark 4.1 matches these names with their case, unlike all others.
                let mut pairs = left.columns.iter().cartesian_product(&right.columns);
                let differ_in_case = pairs.any(|(a, b)| a.name != b.name && same(&a.name, &b.name));
                refuse(&[(differ_in_case, "a NATURAL JOIN of names that differ in case")])?;
                let is_shared = |a: &&Named| right.columns.iter().any(|b| same(&a.name, &b.name));
                let visible = left.columns.iter().filter(|column| !column.is_hidden);
                visible.filter(is_shared).map(|column| Ident::new(&column.name)).collect()
            }
            _ => Vec::new(),
        };
        let mut conditions = Vec::new();
        if let JoinConstraint::On(condition) = constraint {
            conditions.push(self.predicate(condition, &scope.over(&columns))?);
        }
        let (mut merged, mut computed) = (Vec::new(), Vec::new());
        for name in &shared {
            let side = |side: &Relation| match find(&side.columns, std::slice::from_ref(name))? {
                Some((column, _)) => Ok(column.clone()),
                None => Err(Error::invalid(format!("one side of the join has no column `{name}`"))),
            };
            let (a, b) = (side(&left)?, side(&right)?);
            let values = [&a, &b].map(|side| self.rules.admit(side.value.clone()));
            conditions
                .push(self.rules.compare(values[0].clone(), Operator::Eq, values[1].clone())?.expr);
            let mut one = if kind == JoinType::Right { b } else { a };
            if kind == JoinType::Full {
                one.value = Value::native(self.rules.unify("USING", values.into())?, coalesce)?;
                computed.push(self.store(&one.name, &mut one.value));
            }
            merged.push(Named::new(one.name, one.value));
        }
        if matches!(kind, JoinType::LeftSemi | JoinType::LeftAnti) {
            columns = left.columns;
        }
        for column in &mut columns {
            column.is_hidden |= shared.iter().any(|name| same(&name.value, &column.name));
        }
        let plan = LogicalPlanBuilder::from(left.plan);
        let has_test = !outermost(&conditions, is_test)?.is_empty();
        let plan = match (kind, conditions.is_empty()) {
            (JoinType::Inner, _) if has_test => {
                self.filter(plan.cross_join(right.plan)?.build()?, conditions.remove(0))?.into()
            }
            _ if has_test => {
                return Err(unsupported(format!("a subquery in the ON of a {kind} join")));
            }
            (JoinType::Inner, true) => plan.cross_join(right.plan)?,
            (_, true) => plan.join_on(right.plan, kind, [Value::literal(true).expr])?,
            _ => plan.join_on(right.plan, kind, conditions)?,
        };
        Ok(Relation { plan: extend(plan.build()?, computed)?, columns: [merged, columns].concat() })
    }
}

fn scan(name: TableReference, table: &Arc<dyn TableProvider>) -> Result<LogicalPlanBuilder> {
    Ok(LogicalPlanBuilder::scan(name, provider_as_source(Arc::clone(table)), None)?)
}

fn columns_of(plan: &LogicalPlan) -> impl Iterator<Item = Named> {
    plan.schema().iter().map(|(table, field)| {
        let value = Value::new(Column::from((table, field)).into(), field.data_type().clone());
        Named::new(field.name(), value)
    })
}

fn join_type(join: &Join) -> Result<(JoinType, &JoinConstraint)> {
    use JoinOperator::*;
    Ok(match &join.join_operator {
        Join(on) | Inner(on) | CrossJoin(on) => (JoinType::Inner, on),
        Left(on) | LeftOuter(on) => (JoinType::Left, on),
        Right(on) | RightOuter(on) => (JoinType::Right, on),
        FullOuter(on) => (JoinType::Full, on),
        Semi(on) | LeftSemi(on) => (JoinType::LeftSemi, on),
        Anti(on) | LeftAnti(on) => (JoinType::LeftAnti, on),
        _ => return Err(unsupported(quoted(join))),
    })
}
