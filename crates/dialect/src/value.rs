//! An expression that knows its type.

use std::collections::HashMap;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::{Case, Expr, ExprSchemable, cast, lit};
use lakeway_core::Result;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Value {
    pub(crate) expr: Expr,
    pub(crate) data_type: DataType,
}

impl Value {
    pub(crate) fn new(expr: Expr, data_type: DataType) -> Self {
        Self { expr, data_type }
    }

    pub(crate) fn boolean(expr: Expr) -> Self {
        Self::new(expr, DataType::Boolean)
    }

    pub(crate) fn literal(value: impl Into<ScalarValue>) -> Self {
        let value = value.into();
        Self { data_type: value.data_type(), expr: lit(value) }
    }

    pub(crate) fn null(data_type: &DataType) -> Result<Self> {
        Ok(Self::literal(ScalarValue::try_new_null(data_type)?))
    }

    /// One of DataFusion's expressions on `args`, with the type that DataFusion gives it.
    pub(crate) fn native(args: Vec<Self>, build: impl Fn(Vec<Expr>) -> Expr) -> Result<Self> {
        let (mut fields, mut stand_ins) = (Vec::new(), Vec::new());
        for (at, arg) in args.iter().enumerate() {
            fields.push(Field::new(at.to_string(), arg.data_type.clone(), true));
            stand_ins.push(match &arg.expr {
                Expr::Literal(..) => arg.expr.clone(),
                _ => Column::from_name(at.to_string()).into(),
            });
        }
        let schema = DFSchema::from_unqualified_fields(fields.into(), HashMap::new())?;
        let data_type = build(stand_ins).get_type(&schema)?;
        Ok(Self::new(build(args.into_iter().map(|arg| arg.expr).collect()), data_type))
    }

    /// Arrow's cast, which the optimizer sees through. Only for where it agrees with Spark's.
    pub(crate) fn retyped(self, to: &DataType) -> Self {
        if self.data_type == *to {
            self
        } else {
            Self::new(cast(self.expr, to.clone()), to.clone())
        }
    }

    /// This where `condition` is true, and otherwise NULL.
    pub(crate) fn only_if(self, condition: Expr) -> Self {
        let branch = (Box::new(condition), Box::new(self.expr));
        Self::new(Expr::Case(Case::new(None, vec![branch], None)), self.data_type)
    }

    pub(crate) fn as_literal(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        self.as_literal()?.try_as_str().flatten()
    }

    pub(crate) fn as_integer(&self) -> Option<i64> {
        let literal = self.as_literal().filter(|_| self.data_type.is_integer())?;
        literal.cast_to(&DataType::Int64).ok()?.try_into().ok()
    }
}
