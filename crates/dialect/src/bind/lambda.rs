//! The functions that take a lambda.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::functions_nested::expr_fn::array_transform;
use datafusion::logical_expr::expr::{Lambda, LambdaVariable};
use datafusion::logical_expr::{Expr, cast};
use datafusion::sql::sqlparser::ast::Expr as Syntax;
use datafusion::sql::sqlparser::ast::{FunctionArg, FunctionArgExpr, LambdaFunction};
use lakeway_core::Result;

use super::scope::{Named, Scope};
use super::{Binder, unsupported};
use crate::rules::types::{array_of, child, mismatch};
use crate::value::Value;

/// Each in terms of the array, `$1`, and of the array of the lambda's results, `$2`.
const DEFINITIONS: [(&str, &str); 4] = [
    ("transform", "$2"),
    ("filter", "_keep($1, $2)"),
    ("exists", "array_contains($2, true)"),
    ("forall", "NOT array_contains($2, false)"),
];

impl Binder<'_> {
    /// `None` if `name` is no such function.
    pub(super) fn higher_order(
        &self,
        name: &str,
        args: &[FunctionArg],
        scope: &Scope,
    ) -> Result<Option<Value>> {
        let Some((_, definition)) = DEFINITIONS.iter().find(|(known, _)| *known == name) else {
            return Ok(None);
        };
        let [
            FunctionArg::Unnamed(FunctionArgExpr::Expr(array)),
            FunctionArg::Unnamed(FunctionArgExpr::Expr(Syntax::Lambda(LambdaFunction {
                params,
                body,
                ..
            }))),
        ] = args
        else {
            return Err(unsupported(format!("this form of `{name}`")));
        };
        let [parameter] = &params[..] else {
            return Err(unsupported("a lambda of two parameters"));
        };
        let (array, parameter) = (self.expr(array, scope)?, parameter.name.value.to_lowercase());
        let DataType::List(element) = &array.data_type else {
            return Err(mismatch(&format!("`{name}`"), [&array.data_type]));
        };
        let field = Field::new(&parameter, element.data_type().clone(), element.is_nullable());
        let variable =
            Expr::LambdaVariable(LambdaVariable::new(parameter.clone(), Some(Arc::new(field))));
        let own = Named::new(&parameter, Value::new(variable, child(&array.data_type, 0)));
        let others =
            scope.preferred.iter().filter(|other| !super::scope::same(&other.name, &parameter));
        let preferred: Vec<Named> = others.cloned().chain([own]).collect();
        let body = self.expr(body, &Scope { preferred: &preferred, ..*scope })?;
        let returns = array_of(body.data_type);
        let lambda = Expr::Lambda(Lambda::new(vec![parameter], body.expr));
        let results = cast(array_transform(array.expr.clone(), lambda), returns.clone());
        self.define(definition, vec![array, Value::new(results, returns)]).map(Some)
    }
}
