//! One `SELECT`, clause by clause.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, SortExpr};
use datafusion::sql::sqlparser::ast::{
    self, Distinct, Ident, OrderByKind, Select, SelectItem, SelectItemQualifiedWildcardKind,
    WildcardAdditionalOptions,
};
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::generator::Generator;
use super::scope::{Named, Scope, same};
use super::{Binder, Relation, naming, quoted, refuse, unsupported};
use crate::rules::types::mismatch;
use crate::value::Value;

impl Binder<'_> {
    pub(super) fn select(
        &self,
        select: &Select,
        order: Option<&OrderByKind>,
        scope: &Scope,
    ) -> Result<Relation> {
        refuse(&[
            (matches!(select.distinct, Some(Distinct::On(_))), "DISTINCT ON"),
            (select.top.is_some(), "TOP"),
            (select.into.is_some(), "SELECT INTO"),
            (select.qualify.is_some(), "QUALIFY"),
            (select.prewhere.is_some(), "PREWHERE"),
            (!select.connect_by.is_empty(), "CONNECT BY"),
        ])?;
        let mut input = self.joined(&select.from, &[], scope)?;
        for view in &select.lateral_views {
            input = self.lateral_view(input, view, scope)?;
        }
        let Relation { mut plan, columns } = input;
        let scope = Scope { windows: &select.named_window, ..scope.over(&columns) };
        if let Some(condition) = &select.selection {
            plan = self.filter(plan, self.predicate(condition, &scope)?)?;
        }
        let (mut items, mut generator) = self.items(&select.projection, &scope)?;
        let grouping =
            self.grouping(&select.group_by, &items, &Scope { aliases: &items, ..scope })?;

        // In HAVING, a key hides a select item of its name, which hides any other column.
        let is_key = |name: &str| {
            let mut named = columns.iter().filter(|column| same(&column.name, name));
            named.any(|column| grouping.keys.contains(&self.rules.admit(column.value.clone()).expr))
        };
        let preferred = items.iter().filter(|item| !is_key(&item.name)).cloned().collect_vec();
        let after = Scope { preferred: &preferred, aliases: &items, ..scope };
        let mut having =
            select.having.as_ref().map(|having| self.predicate(having, &after)).transpose()?;
        let mut keys =
            self.select_order(select, order, &items, &Scope { preferred: &items, ..after })?;

        let mut uses = items.iter_mut().map(|item| &mut item.value.expr).collect_vec();
        uses.extend(keys.iter_mut().map(|key| &mut key.expr));
        uses.extend(generator.iter_mut().flat_map(Generator::inputs));
        plan = self.aggregate(plan, grouping, &mut uses, having.as_mut())?;
        if let Some(having) = having {
            plan = self.filter(plan, having)?;
        }
        plan = self.join_tests(plan, &mut uses)?;
        plan = self.windows(plan, &mut uses)?;
        if let Some(generator) = generator {
            plan = generator.unnest(plan)?;
        }
        self.finish(plan, items, keys, select.distinct == Some(Distinct::Distinct))
    }

    /// `SORT BY` and `CLUSTER BY` order each part of the rows, which ordering them all does too.
    /// `DISTRIBUTE BY` changes no row.
    fn select_order(
        &self,
        select: &Select,
        order: Option<&OrderByKind>,
        items: &[Named],
        scope: &Scope,
    ) -> Result<Vec<SortExpr>> {
        select.distribute_by.iter().try_for_each(|key| self.expr(key, scope).map(drop))?;
        let clustered = select.cluster_by.iter().map(|key| ast::OrderByExpr {
            expr: key.clone(),
            options: Default::default(),
            with_fill: None,
        });
        let partial = OrderByKind::Expressions(clustered.chain(select.sort_by.clone()).collect());
        self.order(order.unwrap_or(&partial), items, scope)
    }

    fn finish(
        &self,
        plan: LogicalPlan,
        items: Vec<Named>,
        mut keys: Vec<SortExpr>,
        is_distinct: bool,
    ) -> Result<Relation> {
        let (width, mut computed) = (items.len(), items);
        let item_exprs = computed.iter().map(|item| item.value.expr.clone()).collect_vec();
        // A key that is no item is computed beside them; with DISTINCT, from them.
        for key in keys.iter().filter(|key| !is_distinct && !item_exprs.contains(&key.expr)) {
            computed.push(Named::new("key", Value::new(key.expr.clone(), DataType::Null)));
        }
        let sources = computed.iter().map(|item| item.value.expr.clone()).collect_vec();
        let Relation { plan, mut columns } = self.project(plan, computed)?;
        let stored =
            sources.into_iter().zip(columns.iter().map(|c| c.value.expr.clone())).collect_vec();
        let mut plan = LogicalPlanBuilder::from(plan);
        if is_distinct {
            plan = plan.distinct()?;
        }
        for key in &mut keys {
            substitute(&mut key.expr, &stored)?;
            if !key.expr.column_refs().iter().all(|column| plan.schema().has_column(column)) {
                Err(Error::invalid("with DISTINCT, ORDER BY can use only what is selected"))?;
            }
        }
        if !keys.is_empty() {
            plan = plan.sort(keys)?;
        }
        if columns.len() == width {
            return Ok(Relation { plan: plan.build()?, columns });
        }
        columns.truncate(width);
        self.project(plan.build()?, columns)
    }

    fn items(&self, list: &[SelectItem], scope: &Scope) -> Result<(Vec<Named>, Option<Generator>)> {
        let (mut items, mut generator) = (Vec::new(), None);
        for item in list {
            let (expr, names) = match item {
                SelectItem::UnnamedExpr(expr) => (expr, &[][..]),
                SelectItem::ExprWithAlias { expr, alias } => (expr, std::slice::from_ref(alias)),
                SelectItem::ExprWithAliases { expr, aliases } => (expr, &aliases[..]),
                SelectItem::Wildcard(options) => {
                    items.extend(except(self.star(&[], scope)?, options)?);
                    continue;
                }
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    options,
                ) => {
                    let table =
                        name.0.iter().filter_map(|part| part.as_ident().cloned()).collect_vec();
                    items.extend(except(self.star(&table, scope)?, options)?);
                    continue;
                }
                other => return Err(unsupported(quoted(other))),
            };
            // Using a random item would draw it again.
            let earlier = items
                .iter()
                .filter(|item: &&Named| !item.value.expr.is_volatile())
                .cloned()
                .collect_vec();
            let scope = Scope { aliases: &earlier, ..*scope };
            if let Some(mut found) = self.as_generator(expr, &scope)? {
                found.rename(None, names)?;
                items.extend(found.outputs.clone());
                refuse(&[(
                    generator.replace(found).is_some(),
                    "a second generator in a select list",
                )])?;
                continue;
            }
            let name = match names {
                [] => naming::column_name(expr),
                [name] => name.value.clone(),
                _ => return Err(Error::invalid(format!("{} has one value", quoted(expr)))),
            };
            let value = self.expr(expr, &scope)?;
            items.push(Named::new(name, value));
        }
        Ok((items, generator))
    }

    /// The columns of a table, or of all of them; or the fields of a struct.
    pub(super) fn star(&self, table: &[Ident], scope: &Scope) -> Result<Vec<Named>> {
        let columns = scope.columns.iter().filter(|column| column.is_in(table));
        let columns =
            columns.map(|c| Named::new(&c.name, self.rules.admit(c.value.clone()))).collect_vec();
        if !columns.is_empty() {
            return Ok(columns);
        }
        if table.is_empty() {
            return Err(Error::invalid("`*` needs a table"));
        }
        self.fields(self.name(table, scope)?)
    }

    pub(super) fn fields(&self, parent: Value) -> Result<Vec<Named>> {
        let DataType::Struct(fields) = &parent.data_type else {
            return Err(mismatch("`.*`", [&parent.data_type]));
        };
        let field = |name: &String| Ok(Named::new(name, self.field(parent.clone(), name)?));
        fields.iter().map(|each| field(each.name())).collect()
    }
}

fn except(mut columns: Vec<Named>, options: &WildcardAdditionalOptions) -> Result<Vec<Named>> {
    for except in options.opt_except.iter() {
        for name in except.additional_elements.iter().chain([&except.first_element]) {
            let at =
                columns.iter().positions(|column| same(&column.name, &name.value)).exactly_one();
            let at =
                at.map_err(|_| Error::invalid(format!("EXCEPT needs one column called `{name}`")))?;
            columns.remove(at);
        }
    }
    Ok(columns)
}

/// Puts the second of each pair where `expr` has the first. Constants stay, since some functions
/// need theirs.
pub(super) fn substitute(expr: &mut Expr, pairs: &[(Expr, Expr)]) -> Result<()> {
    let replaced = std::mem::take(expr).transform_down(|part| {
        let is_constant = || matches!(part, Expr::Literal(..));
        Ok(match pairs.iter().find(|(old, _)| *old == part && !is_constant()) {
            Some((_, new)) => Transformed::new(new.clone(), true, TreeNodeRecursion::Jump),
            None => Transformed::no(part),
        })
    });
    *expr = replaced?.data;
    Ok(())
}

/// The distinct parts of `exprs` that are `wanted`, but none inside another.
pub(super) fn outermost<'e>(
    exprs: impl IntoIterator<Item = &'e Expr>,
    wanted: impl Fn(&Expr) -> bool,
) -> Result<Vec<Expr>> {
    let mut found = Vec::new();
    for expr in exprs {
        expr.apply(|part| {
            if !wanted(part) {
                return Ok(TreeNodeRecursion::Continue);
            }
            if !found.contains(part) {
                found.push(part.clone());
            }
            Ok(TreeNodeRecursion::Jump)
        })?;
    }
    Ok(found)
}
