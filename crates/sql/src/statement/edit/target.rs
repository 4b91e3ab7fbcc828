//! The table of an edit: plans expressions on its rows, and builds its new ones.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, Fields};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, ScalarValue, TableReference};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::sql::sqlparser::ast::{self, TableFactor, With};
use lakeway_core::{Error, FILE_COLUMN, POSITION_COLUMN, RowEdit, Table};

use super::Assignment;
use super::functions::with_field;
use crate::planner::{Planner, tree};
use crate::store::{find_field, keep_digits};

/// The name of the rows being edited. A subquery on the table's own name reads the plain table.
const ROWS: &str = "__lakeway_target";

pub(super) struct Target<'a> {
    planner: Planner<'a>,
    with: Option<With>,
    alias: String,
    table: Arc<dyn Table>,
    pub(super) fields: Fields,
    /// The same, and then a row's identity.
    edit_fields: Fields,
}

/// What an assignment sets.
pub(super) struct Place {
    /// A column's position, and then one in each struct down to the field.
    path: Vec<usize>,
    field: FieldRef,
}

impl<'a> Target<'a> {
    pub(super) fn new(
        mut planner: Planner<'a>,
        with: Option<With>,
        alias: String,
        table: Arc<dyn Table>,
        edit: &Arc<dyn RowEdit>,
    ) -> Result<Self> {
        planner.bind(ROWS, Arc::clone(edit) as _)?;
        let edit_fields = edit.schema().fields().clone();
        let is_identity =
            |field: &FieldRef| [FILE_COLUMN, POSITION_COLUMN].contains(&&**field.name());
        let fields = edit_fields.iter().filter(|field| !is_identity(field)).cloned().collect();
        Ok(Self { planner, with, alias, table, fields, edit_fields })
    }

    pub(super) fn factor(&self) -> Result<TableFactor> {
        tree::table(ROWS, &self.alias)
    }

    /// Plans `values` on the rows of `tables` that pass `filter`, and returns the rows and the values.
    pub(super) async fn select(
        &mut self,
        values: Vec<ast::Expr>,
        tables: Vec<TableFactor>,
        filter: Option<ast::Expr>,
    ) -> Result<(LogicalPlan, Vec<Expr>)> {
        use LogicalPlan::{Aggregate, Projection, Unnest, Window};
        let query = tree::prefixed(self.with.clone(), tree::select(values, tables, filter)?)?;
        let projection = match self.planner.query(query).await? {
            Projection(top) if !matches!(*top.input, Aggregate(_) | Window(_) | Unnest(_)) => top,
            _ => Err(Error::invalid(
                "DELETE, UPDATE and MERGE take aggregates, windows and generators only in subqueries",
            ))?,
        };
        let rows = Arc::unwrap_or_clone(projection.input).transform_up(bare_scan)?.data;
        Ok((rows, projection.expr.into_iter().skip(1).map(Expr::unalias).collect()))
    }

    fn column(&self, name: &str) -> Expr {
        Column::new(Some(TableReference::bare(&*self.alias)), name).into()
    }

    pub(super) fn identity(&self) -> [Expr; 2] {
        [FILE_COLUMN, POSITION_COLUMN].map(|name| self.column(name))
    }

    /// The identity of a row that is not in the table.
    pub(super) fn no_identity(&self) -> Result<[Expr; 2]> {
        let null = |at: usize| {
            ScalarValue::try_new_null(self.edit_fields[self.fields.len() + at].data_type()).map(lit)
        };
        Ok([null(0)?, null(1)?])
    }

    /// The columns of the row that is being changed.
    pub(super) fn old_row(&self) -> Vec<Expr> {
        self.fields.iter().map(|field| self.column(field.name())).collect()
    }

    /// The columns of a new row, before any is given a value.
    pub(super) fn default_row(&self) -> Result<Vec<Expr>> {
        let default = |field: &FieldRef| match self.table.get_column_default(field.name()) {
            Some(default) => Ok(default.clone()),
            None => ScalarValue::try_new_null(field.data_type()).map(lit),
        };
        self.fields.iter().map(default).collect()
    }

    pub(super) fn whole_columns(&self) -> Vec<Place> {
        let place =
            |(at, field): (usize, &FieldRef)| Place { path: vec![at], field: Arc::clone(field) };
        self.fields.iter().enumerate().map(place).collect()
    }

    pub(super) fn places(
        &self,
        assignments: Vec<Assignment>,
    ) -> Result<(Vec<Place>, Vec<ast::Expr>)> {
        let (mut places, mut values) = (Vec::<Place>::new(), Vec::new());
        for Assignment { path, mut value } in assignments {
            let name = path.join(".");
            let after_alias = path.iter().position(|part| part.eq_ignore_ascii_case(&self.alias));
            let place = after_alias.and_then(|at| self.place(&path[at + 1..]));
            let place = place.or_else(|| self.place(&path)).ok_or_else(|| {
                Error::invalid(format!("`{}` has no column or struct field `{name}`", self.alias))
            })?;
            let overlaps = |other: &Place| other.path.iter().zip(&place.path).all(|(a, b)| a == b);
            if places.iter().any(overlaps) {
                Err(Error::invalid(format!("`{name}` is assigned twice")))?;
            }
            keep_digits(&mut value, place.field.data_type());
            places.push(place);
            values.push(value);
        }
        Ok((places, values))
    }

    fn place(&self, names: &[String]) -> Option<Place> {
        let (mut path, mut found) = (Vec::new(), None::<&FieldRef>);
        for name in names {
            let siblings = match found.map(|field| field.data_type()) {
                None => &self.fields,
                Some(DataType::Struct(fields)) => fields,
                Some(_) => return None,
            };
            let at = find_field(siblings, name)?;
            path.push(at);
            found = Some(&siblings[at]);
        }
        Some(Place { path, field: Arc::clone(found?) })
    }

    /// `row` with `values` in `places`, and in the table's own types.
    pub(super) fn assign(
        &self,
        mut row: Vec<Expr>,
        places: &[Place],
        values: Vec<Expr>,
        schema: &DFSchema,
    ) -> Result<Vec<Expr>> {
        let store = self.planner.store(true);
        for (column, field) in row.iter_mut().zip(&self.fields) {
            *column = store.expr(std::mem::take(column), schema, field)?;
        }
        for (place, value) in places.iter().zip(values) {
            let value = store.expr(value, schema, &place.field)?;
            let column = &mut row[place.path[0]];
            *column = match &place.path[1..] {
                [] => value,
                inner => with_field(std::mem::take(column), inner.to_vec(), value),
            };
        }
        Ok(row)
    }

    /// The query that [`RowEdit::apply`] takes. `added` is whether a row is added, and that row.
    pub(super) fn changes(
        &self,
        rows: LogicalPlan,
        identity: [Expr; 2],
        added: Option<(Expr, Vec<Expr>)>,
    ) -> Result<LogicalPlan> {
        let named = |value: Expr, name: &str| match &value {
            Expr::Column(column) if added.is_none() && column.name == name => value,
            _ => value.alias(name),
        };
        let [file, position] = identity;
        let mut columns = vec![named(file, FILE_COLUMN), named(position, POSITION_COLUMN)];
        if let Some((adds, row)) = added {
            columns.push(adds.alias("__lakeway_adds"));
            columns
                .extend(row.into_iter().zip(&self.fields).map(|(value, f)| value.alias(f.name())));
        }
        LogicalPlanBuilder::from(rows).project(columns)?.build()
    }
}

/// Puts the target's alias on its scan, so that a `DELETE` is a filter right over that scan.
fn bare_scan(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    if let LogicalPlan::SubqueryAlias(aliased) = &node
        && let LogicalPlan::TableScan(scan) = aliased.input.as_ref()
        && scan.table_name.table() == ROWS
    {
        let scan = LogicalPlanBuilder::scan(aliased.alias.clone(), Arc::clone(&scan.source), None);
        return scan?.build().map(Transformed::yes);
    }
    Ok(Transformed::no(node))
}
