//! A tree of inner joins as its inputs and conditions, and back.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinSide, JoinType, NullEquality, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExpr, conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion::physical_plan::joins::{HashJoinExec, HashJoinExecBuilder};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::statistics::StatisticsContext;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, StatisticsArgs};

use super::order::{Size, Tree};
use super::{Plan, mode, rows};

type Expr = Arc<dyn PhysicalExpr>;

/// An input's place, and a column's place in it.
pub(super) type Id = (usize, usize);

/// Ordering takes time in the cube of this.
const MAX_INPUTS: usize = 32;

pub(super) struct Input {
    pub(super) plan: Plan,
    pub(super) size: Size,
}

/// Columns that the joins make equal, each from another input.
pub(super) struct Key {
    pub(super) columns: BTreeSet<Id>,
    /// How many values they can have.
    pub(super) values: f64,
}

pub(super) struct Graph {
    pub(super) inputs: Vec<Input>,
    pub(super) keys: Vec<Key>,
    pub(super) written: Tree,
    filters: Vec<(JoinFilter, Vec<Id>)>,
    output: Vec<(Id, String)>,
}

#[derive(Default)]
struct Walk {
    inputs: Vec<Plan>,
    equal: Vec<BTreeSet<Id>>,
    filters: Vec<(JoinFilter, Vec<Id>)>,
}

impl Walk {
    /// The tree under `plan`, and which columns it gives.
    fn visit(&mut self, plan: &Plan) -> (Tree, Vec<Id>) {
        if let Some((input, picked)) = picks_from_join(plan) {
            let (tree, columns) = self.visit(input);
            return (tree, picked.into_iter().map(|at| columns[at]).collect());
        }
        let Some((join, on)) = plain_join(plan) else {
            let place = self.inputs.len();
            self.inputs.push(Arc::clone(plan));
            let columns = (0..plan.schema().fields().len()).map(|at| (place, at));
            return (Tree::Input(place), columns.collect());
        };
        let ((left_tree, left), (right_tree, right)) =
            (self.visit(join.left()), self.visit(join.right()));
        for (a, b) in on {
            let mut class = BTreeSet::from([left[a], right[b]]);
            let linked =
                self.equal.extract_if(.., |old| old.contains(&left[a]) || old.contains(&right[b]));
            class.extend(linked.flatten());
            self.equal.push(class);
        }
        if let Some(filter) = join.filter() {
            let id = |at: &ColumnIndex| {
                if at.side == JoinSide::Left { left[at.index] } else { right[at.index] }
            };
            self.filters.push((filter.clone(), filter.column_indices().iter().map(id).collect()));
        }
        let all = [left, right].concat();
        let columns = match &join.projection {
            Some(picked) => picked.iter().map(|&at| all[at]).collect(),
            None => all,
        };
        (Tree::Join(Box::new([left_tree, right_tree])), columns)
    }
}

fn place(expr: &Expr) -> Option<usize> {
    expr.downcast_ref::<Column>().map(Column::index)
}

/// An inner join on equal columns, with the places of those.
fn plain_join(plan: &Plan) -> Option<(&HashJoinExec, Vec<(usize, usize)>)> {
    let join = plan.downcast_ref::<HashJoinExec>().filter(|join| {
        *join.join_type() == JoinType::Inner
            && join.null_equality() == NullEquality::NullEqualsNothing
            && join.fetch().is_none()
            && join.filter().is_none_or(|filter| !is_volatile(filter.expression()))
    })?;
    let on = join.on().iter().map(|(left, right)| place(left).zip(place(right)));
    Some((join, on.collect::<Option<_>>()?))
}

/// A projection that only picks columns of such a join.
fn picks_from_join(plan: &Plan) -> Option<(&Plan, Vec<usize>)> {
    let projection = plan.downcast_ref::<ProjectionExec>()?;
    let picked = projection.expr().iter().map(|it| place(&it.expr)).collect::<Option<_>>()?;
    let input = projection.input();
    (plain_join(input).is_some() || picks_from_join(input).is_some()).then_some((input, picked))
}

/// The rows of the table under `plan`, before any filter.
fn unfiltered_rows(plan: &Plan) -> Result<Option<f64>> {
    match plan.children()[..] {
        [input] if plan.is::<FilterExec>() || plan.is::<ProjectionExec>() => unfiltered_rows(input),
        _ => rows(plan),
    }
}

/// The input with the smallest table is taken to hold the key's values.
fn key(columns: BTreeSet<Id>, inputs: &[Input]) -> Result<Key> {
    let table_rows = |id: &Id| inputs[id.0].size.table_rows;
    let smallest = columns.iter().min_by(|a, b| table_rows(a).total_cmp(&table_rows(b)));
    let Some(id) = smallest else { return Ok(Key { columns, values: 1.0 }) };
    let statistics =
        StatisticsContext::new().compute(&*inputs[id.0].plan, &StatisticsArgs::new())?;
    let column = &statistics.column_statistics[id.1];
    let bounds = column.min_value.get_value().zip(column.max_value.get_value());
    let span = bounds.filter(|(least, _)| least.data_type().is_integer());
    let span = span.and_then(|(least, greatest)| greatest.distance_u64(least));
    // A filter on the key narrows its bounds as much as it thins the rows.
    let Size { rows, table_rows } = inputs[id.0].size;
    let values = span.map(|span| span as f64 + 1.0).filter(|&span| span < 0.9 * rows);
    Ok(Key { values: values.unwrap_or(table_rows), columns })
}

impl Graph {
    /// `None` if `plan` is no such join, or if too little is known of its inputs.
    pub(super) fn of(plan: &Plan) -> Result<Option<Self>> {
        if plain_join(plan).is_none() || plan.boundedness().is_unbounded() {
            return Ok(None);
        }
        let mut walk = Walk::default();
        let (written, columns) = walk.visit(plan);
        let has_twins =
            |class: &BTreeSet<Id>| class.iter().zip(class.iter().skip(1)).any(|(a, b)| a.0 == b.0);
        if walk.inputs.len() > MAX_INPUTS || walk.equal.iter().any(has_twins) {
            return Ok(None);
        }
        let mut inputs = Vec::new();
        for plan in walk.inputs {
            let Some((rows, table_rows)) = rows(&plan)?.zip(unfiltered_rows(&plan)?) else {
                return Ok(None);
            };
            inputs.push(Input { plan, size: Size { rows, table_rows } });
        }
        let keys =
            walk.equal.into_iter().map(|class| key(class, &inputs)).collect::<Result<_>>()?;
        let schema = plan.schema();
        let names = schema.fields().iter().map(|field| field.name().clone());
        let output = columns.into_iter().zip(names).collect();
        Ok(Some(Self { inputs, keys, written, filters: walk.filters, output }))
    }

    /// The plan that joins in the order of `tree`.
    pub(super) fn build(&self, tree: &Tree, options: &ConfigOptions) -> Result<Plan> {
        let joined = self.join(tree, options)?;
        let column = |(id, name): &(Id, String)| Ok((joined.column(id)?, name.clone()));
        let columns = self.output.iter().map(column).collect::<Result<Vec<_>>>()?;
        Ok(Arc::new(ProjectionExec::try_new(columns, joined.plan)?))
    }

    fn join(&self, tree: &Tree, options: &ConfigOptions) -> Result<Part> {
        let [a, b] = match tree {
            Tree::Join(sides) => &**sides,
            &Tree::Input(place) => {
                let plan = Arc::clone(&self.inputs[place].plan);
                let columns = (0..plan.schema().fields().len()).map(|at| (place, at)).collect();
                return Ok(Part { plan, columns });
            }
        };
        let mut sides = [a, b].map(|side| (side, side.estimate(self).size.rows));
        sides.sort_by(|a, b| a.1.total_cmp(&b.1));
        let [(build, build_rows), (probe, probe_rows)] = sides;
        let (left, right) = (self.join(build, options)?, self.join(probe, options)?);
        let on = self.keys.iter().filter_map(|key| {
            let own = |side: &Part| key.columns.iter().find_map(|id| side.column(id).ok());
            own(&left).zip(own(&right))
        });

        let is_in = |tree: &Tree, ids: &[Id]| ids.iter().all(|id| tree.has(id.0));
        // One with columns of a single input is applied at that input's first join.
        let is_below = |side: &Tree, ids: &[Id]| matches!(side, Tree::Join(_)) && is_in(side, ids);
        let due = (self.filters.iter())
            .filter(|(_, ids)| is_in(tree, ids) && !is_below(a, ids) && !is_below(b, ids));
        let is_needed = |id: &Id| {
            let waits = |ids: &[Id]| ids.contains(id) && !is_in(tree, ids);
            self.output.iter().any(|(wanted, _)| wanted == id)
                || self.filters.iter().any(|(_, ids)| waits(ids))
                || self.keys.iter().any(|key| waits(&Vec::from_iter(key.columns.iter().copied())))
        };
        let all = left.columns.iter().chain(&right.columns).copied().enumerate();
        let (picked, columns) = all.filter(|(_, id)| is_needed(id)).unzip();
        let (left_plan, right_plan) = (Arc::clone(&left.plan), Arc::clone(&right.plan));
        let plan = HashJoinExecBuilder::new(left_plan, right_plan, on.collect(), JoinType::Inner)
            .with_filter(all_of(due, &left, &right)?)
            .with_projection(Some(picked))
            .with_partition_mode(mode(build_rows, probe_rows, options))
            .build_exec()?;
        Ok(Part { plan, columns })
    }
}

/// A plan, and which column each of its own is.
struct Part {
    plan: Plan,
    columns: Vec<Id>,
}

impl Part {
    fn place(&self, id: &Id) -> Result<usize> {
        let found = self.columns.iter().position(|own| own == id);
        found.ok_or_else(|| internal_datafusion_err!("a reordered join lost a column"))
    }

    fn column(&self, id: &Id) -> Result<Expr> {
        let place = self.place(id)?;
        Ok(Arc::new(Column::new(self.plan.schema().field(place).name(), place)))
    }
}

/// One filter for a join of `left` and `right`.
fn all_of<'a>(
    filters: impl Iterator<Item = &'a (JoinFilter, Vec<Id>)> + Clone,
    left: &Part,
    right: &Part,
) -> Result<Option<JoinFilter>> {
    // DataFusion counts on the left side's columns coming first, each once and in order.
    let wanted: BTreeSet<&Id> = filters.clone().flat_map(|(_, ids)| ids).collect();
    let (mut ids, mut places, mut fields) = (Vec::new(), Vec::new(), Vec::new());
    for (part, side) in [(left, JoinSide::Left), (right, JoinSide::Right)] {
        for (index, id) in part.columns.iter().enumerate().filter(|(_, id)| wanted.contains(id)) {
            ids.push(*id);
            places.push(ColumnIndex { index, side });
            fields.push(part.plan.schema().field(index).clone());
        }
    }
    let rebind = |(filter, own): &(JoinFilter, Vec<Id>)| {
        let rebound = Arc::clone(filter.expression()).transform_up(|expr| {
            let Some(old) = place(&expr) else { return Ok(Transformed::no(expr)) };
            let new = ids.iter().position(|id| *id == own[old]);
            let new =
                new.ok_or_else(|| internal_datafusion_err!("a join's filter lost a column"))?;
            Ok(Transformed::yes(Arc::new(Column::new(fields[new].name(), new)) as Expr))
        });
        Ok(rebound?.data)
    };
    let parts = filters.map(rebind).collect::<Result<Vec<_>>>()?;
    let schema = Arc::new(Schema::new(fields));
    Ok((!parts.is_empty()).then(|| JoinFilter::new(conjunction(parts), places, schema)))
}
