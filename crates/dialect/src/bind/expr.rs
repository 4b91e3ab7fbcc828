//! Expressions.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::arrow::record_batch::RecordBatchOptions;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::functions::core::expr_ext::FieldAccessor;
use datafusion::logical_expr::{Expr, Like, Operator, binary_expr, cast};
use datafusion::sql::sqlparser::ast::{
    self, AccessExpr, BinaryOperator, CastKind, Ident, Subscript, TrimWhereField, UnaryOperator,
};
use itertools::Itertools;
use lakeway_core::types::children;
use lakeway_core::{Error, Result};

use super::scope::{Scope, same};
use super::{Binder, literal, quoted, unsupported};
use crate::kernel::Op;
use crate::rules::Mode;
use crate::rules::types::{STRING, array_of, child, is_text, mismatch};
use crate::value::Value;

/// Unlike `!`, this leaves a subquery's test as it is.
fn not(condition: Expr) -> Expr {
    Expr::Not(Box::new(condition))
}

impl Binder<'_> {
    pub(super) fn predicate(&self, condition: &ast::Expr, scope: &Scope) -> Result<Expr> {
        self.rules.condition(self.expr(condition, scope)?)
    }

    #[recursive::recursive]
    pub(super) fn expr(&self, expr: &ast::Expr, scope: &Scope) -> Result<Value> {
        use ast::Expr as E;
        let bind = |expr: &ast::Expr| self.expr(expr, scope);
        let call = |name: &str, args: &[Option<&ast::Expr>]| {
            self.call(name, args.iter().flatten().map(|arg| bind(arg)).try_collect()?)
        };
        let test = |of: &ast::Expr, test: fn(Expr) -> Expr| {
            Ok(Value::boolean(test(self.predicate(of, scope)?)))
        };
        let not_if = |negated: &bool, value: Result<Value>| {
            value.map(|value| if *negated { Value::boolean(not(value.expr)) } else { value })
        };
        match expr {
            E::Nested(inner) => bind(inner),
            E::Identifier(name) => self.name(std::slice::from_ref(name), scope),
            E::CompoundIdentifier(parts) => self.name(parts, scope),
            E::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain, scope),
            E::Value(value) => match (&value.value, scope.call) {
                (ast::Value::Placeholder(name), Some(call)) => call.parameter(name),
                (value, _) => literal::value(value),
            },
            E::TypedString(typed) => self.typed_literal(typed),
            E::Interval(interval) => literal::interval(interval),
            E::Function(function) => self.function(function, scope),
            E::Cast { kind, expr, data_type, .. } => {
                let (value, to) = (bind(expr)?, self.rules.parse_type(&data_type.to_string())?);
                let mode = if *kind == CastKind::TryCast { Mode::Try } else { self.rules.mode };
                let value = self.rules.with_mode(mode).cast(value, &to)?;
                // Beside a decimal it has all the digits of its type, which a literal has not.
                Ok(match value.as_integer() {
                    Some(_) => Value::new(cast(value.expr, to.clone()), to),
                    None => value,
                })
            }
            E::UnaryOp { op, expr: operand } => match (op, operand.as_ref()) {
                (UnaryOperator::Minus, E::Value(number))
                    if let ast::Value::Number(digits, long) = &number.value =>
                {
                    literal::value(&ast::Value::Number(format!("-{digits}"), *long))
                }
                (UnaryOperator::Minus, _) => self.rules.negate(bind(operand)?),
                (UnaryOperator::Plus, _) => call("positive", &[Some(operand)]),
                (UnaryOperator::BitwiseNot, _) => self.define("$1 ^ -1Y", vec![bind(operand)?]),
                (UnaryOperator::Not | UnaryOperator::BangNot, _) => test(operand, not),
                _ => Err(unsupported(format!("the operator `{op}`"))),
            },
            E::BinaryOp { left, op, right } => self.binary(bind(left)?, op, bind(right)?),
            E::IsNull(of) | E::IsUnknown(of) => Ok(Value::boolean(bind(of)?.expr.is_null())),
            E::IsNotNull(of) | E::IsNotUnknown(of) => {
                Ok(Value::boolean(bind(of)?.expr.is_not_null()))
            }
            E::IsTrue(of) => test(of, Expr::is_true),
            E::IsNotTrue(of) => test(of, Expr::is_not_true),
            E::IsFalse(of) => test(of, Expr::is_false),
            E::IsNotFalse(of) => test(of, Expr::is_not_false),
            E::IsDistinctFrom(a, b) => {
                self.rules.compare(bind(a)?, Operator::IsDistinctFrom, bind(b)?)
            }
            E::IsNotDistinctFrom(a, b) => {
                self.binary(bind(a)?, &BinaryOperator::Spaceship, bind(b)?)
            }
            E::Between { expr, negated, low, high } => {
                let args = vec![bind(expr)?, bind(low)?, bind(high)?];
                not_if(negated, self.define("$1 >= $2 AND $1 <= $3", args))
            }
            E::InList { expr, list, negated } => {
                not_if(negated, self.in_list(bind(expr)?, list.iter().map(bind).try_collect()?))
            }
            E::InSubquery { expr, subquery, negated } => {
                not_if(negated, self.in_subquery(expr, subquery, scope))
            }
            E::Exists { subquery, negated } => not_if(negated, self.exists(subquery, scope)),
            E::Subquery(query) => self.scalar_subquery(query, scope),
            E::Like { negated, any: false, expr: text, pattern, escape_char }
            | E::ILike { negated, any: false, expr: text, pattern, escape_char } => {
                let escape = escape_char.as_deref().map(bind).transpose()?;
                let ignores_case = matches!(expr, E::ILike { .. });
                not_if(negated, self.like(bind(text)?, bind(pattern)?, escape, ignores_case))
            }
            E::Like { negated, any: true, expr, pattern, escape_char: None } => {
                let patterns = if let E::Tuple(all) = &**pattern {
                    &all[..]
                } else {
                    std::slice::from_ref(&**pattern)
                };
                patterns.iter().try_fold(Value::literal(false), |any, pattern| {
                    let one = not_if(negated, self.like(bind(expr)?, bind(pattern)?, None, false))?;
                    self.rules.logic(any, Operator::Or, one)
                })
            }
            E::RLike { negated, expr, pattern, .. } => {
                not_if(negated, call("rlike", &[Some(expr), Some(pattern)]))
            }
            E::Case { operand, conditions, else_result, .. } => {
                let operand = operand.as_deref().map(bind).transpose()?;
                let branches = conditions.iter().map(|branch| {
                    let when = match &operand {
                        Some(operand) => self.rules.compare(
                            operand.clone(),
                            Operator::Eq,
                            bind(&branch.condition)?,
                        ),
                        None => bind(&branch.condition),
                    };
                    Ok((when?, bind(&branch.result)?))
                });
                self.rules.case(
                    branches.collect::<Result<_>>()?,
                    else_result.as_deref().map(bind).transpose()?,
                )
            }
            E::Tuple(values) | E::Struct { values, .. } => self.structure(values, scope),
            E::Extract { field, expr, .. } => self.call(
                "date_part",
                vec![Value::literal(field.to_string().replace('\'', "")), bind(expr)?],
            ),
            E::Position { expr, r#in } => call("locate", &[Some(expr), Some(r#in)]),
            E::Substring { expr, substring_from: from @ Some(_), substring_for, .. } => {
                call("substring", &[Some(expr), from.as_deref(), substring_for.as_deref()])
            }
            E::Overlay { expr, overlay_what, overlay_from, overlay_for } => call(
                "overlay",
                &[Some(expr), Some(overlay_what), Some(overlay_from), overlay_for.as_deref()],
            ),
            E::Trim { trim_where, trim_what, expr, trim_characters: None } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                call(name, &[trim_what.as_deref(), Some(expr)])
            }
            other => Err(unsupported(quoted(other))),
        }
    }

    fn binary(&self, left: Value, op: &BinaryOperator, right: Value) -> Result<Value> {
        use BinaryOperator as B;
        let rules = &self.rules;
        let bits = |left, op, right| match &rules.unify("a bitwise operator", vec![left, right])?[..]
        {
            [a, b] if a.data_type.is_integer() => {
                Ok(Value::new(binary_expr(a.expr.clone(), op, b.expr.clone()), a.data_type.clone()))
            }
            sides => Err(mismatch(&format!("`{op}`"), sides.iter().map(|side| &side.data_type))),
        };
        match op {
            B::Plus => rules.arithmetic(left, Operator::Plus, right),
            B::Minus => rules.arithmetic(left, Operator::Minus, right),
            B::Multiply => rules.arithmetic(left, Operator::Multiply, right),
            B::Divide => rules.arithmetic(left, Operator::Divide, right),
            B::Modulo => rules.arithmetic(left, Operator::Modulo, right),
            B::MyIntegerDivide => rules.arithmetic(left, Operator::IntegerDivide, right),
            B::Eq => rules.compare(left, Operator::Eq, right),
            B::NotEq => rules.compare(left, Operator::NotEq, right),
            B::Lt => rules.compare(left, Operator::Lt, right),
            B::LtEq => rules.compare(left, Operator::LtEq, right),
            B::Gt => rules.compare(left, Operator::Gt, right),
            B::GtEq => rules.compare(left, Operator::GtEq, right),
            B::Spaceship => rules.compare(left, Operator::IsNotDistinctFrom, right),
            B::And => rules.logic(left, Operator::And, right),
            B::Or => rules.logic(left, Operator::Or, right),
            B::BitwiseAnd => bits(left, Operator::BitwiseAnd, right),
            B::BitwiseOr => bits(left, Operator::BitwiseOr, right),
            B::BitwiseXor => bits(left, Operator::BitwiseXor, right),
            B::PGBitwiseShiftLeft => self.call("shiftleft", vec![left, right]),
            B::PGBitwiseShiftRight => self.call("shiftright", vec![left, right]),
            B::StringConcat => self.call("concat", vec![left, right]),
            _ => Err(unsupported(format!("the operator `{op}`"))),
        }
    }

    fn in_list(&self, wanted: Value, mut list: Vec<Value>) -> Result<Value> {
        if is_text(&wanted.data_type) {
            for item in list.iter_mut().filter(|item| is_text(&item.data_type)) {
                *item = self.rules.cast(item.clone(), &wanted.data_type)?;
            }
        }
        list.insert(0, wanted);
        let mut list = self.rules.unify("IN", list)?.into_iter().map(|item| item.expr);
        Ok(Value::boolean(list.next().unwrap_or_default().in_list(list.collect(), false)))
    }

    fn like(
        &self,
        text: Value,
        pattern: Value,
        escape: Option<Value>,
        ignores_case: bool,
    ) -> Result<Value> {
        let text = if is_text(&text.data_type) { text } else { self.rules.cast(text, &STRING)? };
        let args = vec![self.rules.cast(pattern, &STRING)?, escape.unwrap_or(Value::literal("\\"))];
        let pattern = self.rules.kernel(Op::LikePattern, args, text.data_type.clone());
        let like =
            Like::new(false, Box::new(text.expr), Box::new(pattern.expr), None, ignores_case);
        Ok(Value::boolean(Expr::Like(like)))
    }

    pub(super) fn name(&self, parts: &[Ident], scope: &Scope) -> Result<Value> {
        let (value, fields) = scope.resolve(parts)?;
        fields
            .iter()
            .try_fold(self.rules.admit(value), |parent, name| self.field(parent, &name.value))
    }

    fn access(&self, root: &ast::Expr, chain: &[AccessExpr], scope: &Scope) -> Result<Value> {
        let as_name = |step: &AccessExpr| match step {
            AccessExpr::Dot(ast::Expr::Identifier(name)) => Some(name.clone()),
            _ => None,
        };
        let (mut value, rest) = match root {
            ast::Expr::Identifier(first) => {
                let parts = [first.clone()]
                    .into_iter()
                    .chain(chain.iter().map_while(as_name))
                    .collect_vec();
                (self.name(&parts, scope)?, &chain[parts.len() - 1..])
            }
            _ => (self.expr(root, scope)?, chain),
        };
        for step in rest {
            value = match (step, as_name(step)) {
                (_, Some(name)) => self.field(value, &name.value)?,
                (AccessExpr::Subscript(Subscript::Index { index }), _) => {
                    let index = self.expr(index, scope)?;
                    match (&value.data_type, index.as_text()) {
                        (DataType::Struct(_), Some(name)) => self.field(value, name)?,
                        _ => self.call("_subscript", vec![value, index])?,
                    }
                }
                _ => return Err(unsupported(quoted(step))),
            };
        }
        Ok(value)
    }

    pub(super) fn field(&self, parent: Value, name: &str) -> Result<Value> {
        let find = |of: &DataType| {
            let at = children(of).iter().positions(|field| same(field.name(), name)).exactly_one();
            at.map_err(|_| Error::invalid(format!("the struct has no one field called `{name}`")))
        };
        match (&parent.data_type, child(&parent.data_type, 0)) {
            (DataType::Struct(fields), _) => {
                let field = &fields[find(&parent.data_type)?];
                Ok(Value::new(parent.expr.field(field.name().as_str()), field.data_type().clone()))
            }
            (DataType::List(_), element @ DataType::Struct(_)) => {
                let at = find(&element)?;
                let args = vec![parent, Value::literal(at as i32)];
                let returns = array_of(child(&element, at));
                Ok(self.rules.kernel(Op::FieldOfEach, args, returns))
            }
            (DataType::Map(..), _) => self.call("_subscript", vec![parent, Value::literal(name)]),
            (other, _) => Err(mismatch(&format!("`.{name}`"), [other])),
        }
    }

    /// Computes a value that uses no column.
    pub(crate) fn constant(&self, value: Value) -> Result<Value> {
        if value.as_literal().is_some() {
            return Ok(value);
        }
        if value.expr.any_column_refs() {
            return Err(Error::invalid(format!("{} must be a constant", quoted(&value.expr))));
        }
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let one_row =
            RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &one_row)?;
        let computed =
            self.state.create_physical_expr(value.expr, &DFSchema::empty())?.evaluate(&one_row)?;
        Ok(Value::literal(ScalarValue::try_from_array(&computed.into_array(1)?, 0)?))
    }
}
