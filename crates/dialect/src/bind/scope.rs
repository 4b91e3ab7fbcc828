//! What a name means at one place in a query.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::datatypes::Field;
use datafusion::logical_expr::Expr;
use datafusion::sql::sqlparser::ast::{Ident, NamedWindowDefinition};
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::{Call, Relation};
use crate::value::Value;

/// How many of the columns in scope an error lists.
const LISTED: usize = 20;

#[derive(Clone)]
pub(super) struct Named {
    /// The name of its table, as far as the query spells it out.
    pub(super) table: Vec<String>,
    pub(super) name: String,
    pub(super) value: Value,
    /// One side of a `USING` column, which only its table's name reaches.
    pub(super) is_hidden: bool,
}

impl Named {
    pub(super) fn new(name: impl Into<String>, value: Value) -> Self {
        Self { table: Vec::new(), name: name.into(), value, is_hidden: false }
    }

    pub(super) fn is_in(&self, table: &[Ident]) -> bool {
        let mut pairs = table.iter().rev().zip(self.table.iter().rev());
        match table {
            [] => !self.is_hidden,
            _ => !self.table.is_empty() && pairs.all(|(written, own)| same(&written.value, own)),
        }
    }
}

/// A query that `WITH` names.
pub(super) struct Cte {
    pub(super) name: String,
    pub(super) relation: Relation,
    pub(super) is_used: Cell<bool>,
}

pub(super) fn same(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b) || (!a.is_ascii() && a.to_lowercase() == b.to_lowercase())
}

#[derive(Clone, Copy, Default)]
pub(super) struct Scope<'a> {
    /// What hides a column of the same name, except inside an aggregate: select items, in `ORDER BY`.
    pub(super) preferred: &'a [Named],
    pub(super) columns: &'a [Named],
    /// What a name that is no column's may mean: the select items.
    pub(super) aliases: &'a [Named],
    /// The scope of the query that this one is a subquery of.
    pub(super) outer: Option<&'a Scope<'a>>,
    pub(super) ctes: &'a [Rc<Cte>],
    pub(super) windows: &'a [NamedWindowDefinition],
    /// The call whose definition is being bound.
    pub(super) call: Option<&'a Call<'a>>,
}

impl<'a> Scope<'a> {
    pub(super) fn over(&self, columns: &'a [Named]) -> Self {
        Self { columns, ..*self }
    }

    /// Where a subquery starts.
    pub(super) fn inner(&'a self) -> Self {
        Self { outer: Some(self), ctes: self.ctes, ..Self::default() }
    }

    /// The value that `parts` start with, and the fields that they go on to name.
    pub(super) fn resolve<'p>(&self, parts: &'p [Ident]) -> Result<(Value, &'p [Ident])> {
        for candidates in [self.preferred, self.columns, self.aliases] {
            if let Some((found, fields)) = find(candidates, parts)? {
                return Ok((found.value.clone(), fields));
            }
        }
        for outer in std::iter::successors(self.outer, |scope| scope.outer) {
            if let Some((found, fields)) = find(outer.columns, parts)?
                && let Value { expr: Expr::Column(column), data_type } = found.value.clone()
            {
                let field = Arc::new(Field::new(&column.name, data_type.clone(), true));
                return Ok((
                    Value::new(Expr::OuterReferenceColumn(field, column), data_type),
                    fields,
                ));
            }
        }
        let name = parts.iter().map(|part| &part.value).join(".");
        let known = self.columns.iter().map(|column| &column.name).unique().take(LISTED).join(", ");
        Err(Error::invalid(format!("there is no column `{name}` among ({known})")))
    }
}

pub(super) fn find<'c, 'p>(
    columns: &'c [Named],
    parts: &'p [Ident],
) -> Result<Option<(&'c Named, &'p [Ident])>> {
    // How many of the parts name the table. Longer names come last, since a table's schema is not
    // known unless the query writes it.
    for length in [1, 0, 2, 3].into_iter().filter(|length| *length < parts.len()) {
        let (table, name) = (&parts[..length], &parts[length].value);
        let mut found = columns.iter().filter(|c| c.is_in(table) && same(&c.name, name));
        let Some(first) = found.next() else { continue };
        if found.any(|other| other.value != first.value) {
            return Err(Error::invalid(format!("the column name `{name}` is ambiguous")));
        }
        return Ok(Some((first, &parts[length + 1..])));
    }
    Ok(None)
}
