//! `GROUP BY` and aggregates.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Column;
use datafusion::common::tree_node::TreeNode;
use datafusion::functions_aggregate::count::count;
use datafusion::logical_expr::{
    Aggregate, Expr, LogicalPlan, LogicalPlanBuilder, cast, grouping_set, lit,
};
use datafusion::sql::sqlparser::ast::{self, GroupByExpr, GroupByWithModifier};
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::scope::{Named, Scope};
use super::select::{outermost, substitute};
use super::{Binder, extend, quoted, unsupported};

/// `CUBE` doubles the work with each key.
const MAX_CUBE_KEYS: usize = 12;

type Sets = Vec<Vec<Expr>>;

pub(super) struct Grouping {
    pub(super) keys: Vec<Expr>,
    /// With `ROLLUP`, `CUBE` or `GROUPING SETS`.
    pub(super) sets: Option<Sets>,
}

fn is_aggregate(expr: &Expr) -> bool {
    matches!(expr, Expr::AggregateFunction(_))
}

fn has_aggregate(expr: &Expr) -> bool {
    expr.exists(|part| Ok(is_aggregate(part))).unwrap_or(false)
}

impl Binder<'_> {
    pub(super) fn grouping(
        &self,
        by: &GroupByExpr,
        items: &[Named],
        scope: &Scope,
    ) -> Result<Grouping> {
        let (list, modifiers) = match by {
            GroupByExpr::Expressions(list, modifiers) => (list, modifiers),
            GroupByExpr::All(modifiers) if modifiers.is_empty() => {
                let items = items.iter().map(|item| item.value.expr.clone());
                let keys = items.filter(|item| !has_aggregate(item)).unique().collect();
                return Ok(Grouping { keys, sets: None });
            }
            other => return Err(unsupported(quoted(other))),
        };
        let bind = |groups: &[Vec<ast::Expr>]| -> Result<Sets> {
            let key = |key| Ok(self.item_or(key, items, scope)?.expr);
            groups.iter().map(|group| group.iter().map(key).collect()).collect()
        };
        let alone = list.iter().map(|key| vec![key.clone()]).collect_vec();
        let (mut keys, parts) = match &modifiers[..] {
            [] => (Vec::new(), list.clone()),
            [GroupByWithModifier::Rollup] => (Vec::new(), vec![ast::Expr::Rollup(alone)]),
            [GroupByWithModifier::Cube] => (Vec::new(), vec![ast::Expr::Cube(alone)]),
            [GroupByWithModifier::GroupingSets(sets)] => {
                (bind(&alone)?.concat(), vec![sets.clone()])
            }
            _ => return Err(unsupported(quoted(by))),
        };
        let (mut sets, mut has_sets) = (vec![Vec::new()], false);
        for part in parts {
            use ast::Expr::{Cube, GroupingSets, Rollup, Tuple};
            has_sets |= matches!(part, Rollup(_) | Cube(_) | GroupingSets(_));
            let groups = match &part {
                Rollup(groups) | Cube(groups) | GroupingSets(groups) => bind(groups)?,
                Tuple(group) => bind(std::slice::from_ref(group))?,
                key => bind(&[vec![key.clone()]])?,
            };
            keys.extend(groups.concat());
            let choices: Sets = match part {
                Rollup(_) => (0..=groups.len()).rev().map(|n| groups[..n].concat()).collect(),
                Cube(_) if groups.len() > MAX_CUBE_KEYS => {
                    return Err(unsupported(format!("a CUBE of over {MAX_CUBE_KEYS} keys")));
                }
                Cube(_) => groups.into_iter().powerset().map(|some| some.concat()).collect(),
                _ => groups,
            };
            let pairs = sets.iter().cartesian_product(&choices);
            sets = pairs.map(|(a, b)| a.iter().chain(b).unique().cloned().collect()).collect();
        }
        if keys.iter().any(has_aggregate) {
            return Err(Error::invalid("GROUP BY cannot have an aggregate"));
        }
        Ok(Grouping { keys: keys.into_iter().unique().collect(), sets: has_sets.then_some(sets) })
    }

    /// Groups `plan`, if the query does, and makes `uses` and `having` read the groups.
    pub(super) fn aggregate<'e>(
        &self,
        plan: LogicalPlan,
        Grouping { keys, mut sets }: Grouping,
        uses: &'e mut [&mut Expr],
        having: Option<&'e mut Expr>,
    ) -> Result<LogicalPlan> {
        let has_having = having.is_some();
        let uses = uses.iter_mut().map(|expr| &mut **expr).chain(having).collect_vec();
        let calls = outermost(uses.iter().map(|expr| &**expr), is_aggregate)?;
        if keys.is_empty() && calls.is_empty() && !has_having {
            return Ok(plan);
        }
        let input = plan.schema().clone();
        let (mut computed, mut stored) = (Vec::new(), Vec::new());
        for key in &keys {
            let column = key.try_as_col().cloned().unwrap_or_else(|| {
                let column = self.fresh("key");
                computed.push(key.clone().alias(&column.name));
                column
            });
            stored.push((key.clone(), Expr::from(column)));
        }
        let column_of =
            |key: &Expr| stored.iter().find(|(old, _)| old == key).map(|pair| pair.1.clone());
        sets = sets.filter(|_| !keys.is_empty());
        let groups: Vec<Expr> = match &sets {
            Some(sets) => {
                vec![grouping_set(
                    sets.iter().map(|set| set.iter().filter_map(column_of).collect()).collect(),
                )]
            }
            None => keys.iter().filter_map(column_of).collect(),
        };
        let mut aggregates = Vec::new();
        for call in calls {
            let Expr::AggregateFunction(function) = &call else { continue };
            let result = if function.func.name() == "grouping" {
                let asked =
                    if function.params.args.is_empty() { &keys } else { &function.params.args };
                grouping_bits(asked, sets.as_ref())?
            } else if function.params.args.iter().any(has_aggregate) {
                return Err(Error::invalid("an aggregate cannot be inside another"));
            } else {
                let column = self.fresh(function.func.name());
                aggregates.push(call.clone().alias(&column.name));
                column.into()
            };
            stored.push((call, result));
        }
        let size = self.fresh("rows");
        if sets.is_some() || (groups.is_empty() && aggregates.is_empty()) {
            aggregates.push(count(lit(1)).alias(&size.name));
        }
        let plan =
            self.join_tests(plan, &mut computed.iter_mut().chain(&mut aggregates).collect_vec())?;
        let mut plan =
            LogicalPlanBuilder::from(extend(plan, computed)?).aggregate(groups, aggregates)?;
        if sets.is_some() {
            // Of no rows, Spark has no grand total.
            plan = plan.filter(Expr::from(size).gt(lit(0_i64)))?;
        }
        let plan = plan.build()?;
        for expr in uses {
            substitute(expr, &stored)?;
            let is_lost =
                |column: &&Column| input.has_column(column) && !plan.schema().has_column(column);
            if let Some(lost) = expr.column_refs().into_iter().find(is_lost) {
                let name = lost.name.split('#').next().unwrap_or_default();
                Err(Error::invalid(format!(
                    "`{name}` is neither in GROUP BY nor in an aggregate"
                )))?;
            }
        }
        Ok(plan)
    }
}

/// A bit for each key in `asked`, set in the rows of the sets that lack it.
fn grouping_bits(asked: &[Expr], sets: Option<&Sets>) -> Result<Expr> {
    let misused = || Error::invalid("`grouping` takes keys of ROLLUP, CUBE or GROUPING SETS");
    // DataFusion's own number has a bit for each key, in the order of their first use.
    let order = sets.ok_or_else(misused)?.iter().flatten().unique().collect_vec();
    let id = cast(Column::from_name(Aggregate::INTERNAL_GROUPING_ID).into(), DataType::Int64);
    asked.iter().try_fold(lit(0_i64), |bits, key| {
        let place = order.iter().rev().position(|known| *known == key).ok_or_else(misused)?;
        Ok(bits * lit(2_i64) + ((id.clone() >> lit(place as i64)) & lit(1_i64)))
    })
}
