//! What a select item without an alias is called.

use datafusion::sql::sqlparser::ast::{
    AccessExpr, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Value,
};
use itertools::Itertools;

/// Spark's name for a column, a field, and the plainer calls and operators; otherwise the text.
pub(super) fn column_name(expr: &Expr) -> String {
    match expr {
        Expr::Cast { expr: inner, .. } => own_name(inner).unwrap_or_else(|| describe(expr)),
        _ => own_name(expr).unwrap_or_else(|| describe(expr)),
    }
}

pub(super) fn own_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Nested(inner) => own_name(inner),
        Expr::Identifier(name) | Expr::Named { name, .. } => Some(name.value.clone()),
        Expr::CompoundIdentifier(parts) => parts.last().map(|name| name.value.clone()),
        Expr::CompoundFieldAccess { access_chain, .. } => match access_chain.last()? {
            AccessExpr::Dot(field) => own_name(field),
            AccessExpr::Subscript(_) => None,
        },
        _ => None,
    }
}

#[recursive::recursive]
fn describe(expr: &Expr) -> String {
    match expr {
        Expr::Nested(inner) => describe(inner),
        Expr::Value(literal) if let Value::SingleQuotedString(text) = &literal.value => {
            text.clone()
        }
        Expr::BinaryOp { left, op, right } => {
            format!("({} {op} {})", describe(left), describe(right))
        }
        Expr::Function(call)
            if let FunctionArguments::List(list) = &call.args
                && call.over.is_none()
                && call.filter.is_none() =>
        {
            let mut args = list.args.iter().map(|arg| match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => describe(arg),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => "1".into(),
                other => other.to_string(),
            });
            let distinct =
                list.duplicate_treatment.map(|word| format!("{word} ")).unwrap_or_default();
            format!("{}({distinct}{})", call.name.to_string().to_lowercase(), args.join(", "))
        }
        _ => own_name(expr).unwrap_or_else(|| expr.to_string()),
    }
}
