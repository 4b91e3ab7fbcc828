//! The filters that the database can apply as DataFusion would.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator::{self, And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr};
use itertools::Itertools;

use crate::column::{Column, Comparison, Mapping, literals};
use crate::table::JdbcTable;

/// A condition that is true for the same rows as its filter. Where that is NULL this may be false,
/// so it is never negated.
pub(crate) struct Condition {
    pub(crate) sql: String,
    /// Whether DataFusion must apply the filter too.
    pub(crate) is_rechecked: bool,
}

impl JdbcTable {
    pub(crate) fn condition(&self, filter: &Expr) -> Option<Condition> {
        let truth =
            |of: &Expr, value: bool| self.compare(of, Eq, &[&Expr::Literal(value.into(), None)]);
        match filter {
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (And | Or), right }) => {
                let (left, right) = (self.condition(left)?, self.condition(right)?);
                let sql = format!("({} {op} {})", left.sql, right.sql);
                Some(Condition { sql, is_rechecked: left.is_rechecked || right.is_rechecked })
            }
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq),
                right,
            }) => self
                .compare(left, *op, &[right])
                .or_else(|| self.compare(right, op.swap()?, &[left])),
            Expr::InList(InList { expr, list, negated }) => {
                self.compare(expr, if *negated { NotEq } else { Eq }, &list.iter().collect_vec())
            }
            Expr::IsNull(of) => self.is_null(of, ""),
            Expr::IsNotNull(of) => self.is_null(of, "NOT "),
            Expr::Column(_) => truth(filter, true),
            Expr::Not(of) => truth(of, false),
            _ => None,
        }
    }

    fn operand(&self, expr: &Expr) -> Option<(&Column, &Mapping)> {
        let name = &expr.try_as_col()?.name;
        let column = self.columns.iter().find(|column| column.name == *name)?;
        Some((column, column.mapping.as_ref()?))
    }

    fn is_null(&self, of: &Expr, not: &str) -> Option<Condition> {
        let (_, Mapping { select, comparison, .. }) = self.operand(of)?;
        let is_rechecked = matches!(comparison, Comparison::Rechecked);
        Some(Condition { sql: format!("({select}) IS {not}NULL"), is_rechecked })
    }

    /// With several `values`, `=` is `IN` and `<>` is `NOT IN`.
    fn compare(&self, column: &Expr, op: Operator, values: &[&Expr]) -> Option<Condition> {
        let (column, mapping) = self.operand(column)?;
        let values: Vec<&ScalarValue> =
            values.iter().map(|value| value.as_literal()).collect::<Option<_>>()?;
        if !values.iter().all(|value| value.data_type() == mapping.data_type && !value.is_null()) {
            return None;
        }
        let array = ScalarValue::iter_to_array(values.iter().copied().cloned()).ok()?;
        let literals = literals(&array, self.vendor()).ok()?;
        if mapping.data_type.is_temporal()
            && !literals.iter().all(|literal| has_common_year(literal))
        {
            return None;
        }
        let test = match (op, &literals[..]) {
            (NotEq, [only]) => format!("<> {only}"),
            (_, [only]) => format!("{op} {only}"),
            (NotEq, all) => format!("NOT IN ({})", all.join(", ")),
            (_, all) => format!("IN ({})", all.join(", ")),
        };
        let name = self.vendor().name(&column.name);
        let all_texts = |check: fn(&str) -> bool| {
            values.iter().all(|value| value.try_as_str().flatten().is_some_and(check))
        };
        let sql = match &mapping.comparison {
            Comparison::Plain | Comparison::Rechecked => format!("{} {test}", mapping.select),
            Comparison::Where(is_real) => format!("({name} {test} AND {is_real})"),
            Comparison::Text { bytes, is_unicode }
                if op == Eq && (*is_unicode || all_texts(str::is_ascii)) =>
            {
                format!("({name} {test} AND {bytes} {test})")
            }
            Comparison::Text { bytes, .. } => format!("{bytes} {test}"),
            Comparison::Uuid if matches!(op, Eq | NotEq) && all_texts(is_uuid) => {
                format!("{name} {test}")
            }
            Comparison::Uuid | Comparison::Never => return None,
        };
        Some(Condition { sql, is_rechecked: matches!(mapping.comparison, Comparison::Rechecked) })
    }
}

/// Whether a quoted date is of the years 1000 to 9999, which every database reads.
fn has_common_year(literal: &str) -> bool {
    matches!(literal.as_bytes(), [b'\'', b'1'..=b'9', _, _, _, b'-', ..])
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f' | '-'))
}
