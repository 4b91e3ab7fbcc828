//! The types of `+`, `-`, `*`, `/`, `%` and `DIV`, and what computes them.

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::logical_expr::Operator::{
    self, Divide, IntegerDivide, Minus, Modulo, Multiply, Plus,
};
use datafusion::logical_expr::{Expr, binary_expr};
use lakeway_core::Result;

use super::Rules;
use super::types::{
    DAYS, LOCAL, MAX_PRECISION, MICROS, MONTHS, STRING, decimal, digits, is_datetime, is_interval,
    is_text, mismatch,
};
use crate::kernel::Op;
use crate::value::Value;

/// The digits of fraction that a decimal keeps when its whole part needs the room.
const MIN_SCALE: i32 = 6;

impl Rules {
    pub(crate) fn arithmetic(&self, left: Value, op: Operator, right: Value) -> Result<Value> {
        let types = [left.data_type.clone(), right.data_type.clone()];
        let wrong = || mismatch(&format!("`{op}`"), &types);
        if types.iter().any(|of| is_datetime(of) || is_interval(of)) {
            return self.temporal(left, op, right)?.ok_or_else(wrong);
        }
        let (left, right) =
            (self.operand(left, &types[1], op)?, self.operand(right, &types[0], op)?);
        let (left, right) = self.narrow_literals(left, right)?;
        let common = self.common_type(&format!("`{op}`"), [&left.data_type, &right.data_type])?;
        let common = match op {
            _ if !common.is_numeric() => return Err(wrong()),
            _ if common.is_decimal() => return self.decimal_arithmetic(left, op, right),
            IntegerDivide if common.is_floating() => return Err(wrong()),
            IntegerDivide => Int64,
            Divide => Float64,
            _ => common,
        };
        let (left, right) = (self.cast(left, &common)?, self.cast(right, &common)?);
        if matches!(op, Plus | Minus | Multiply) && (common.is_floating() || self.is_legacy()) {
            return Ok(Value::new(binary_expr(left.expr, op, right.expr), common));
        }
        Ok(self.kernel(checked(op), vec![left, right], common))
    }

    pub(crate) fn negate(&self, value: Value) -> Result<Value> {
        match &value.data_type {
            of if of.is_integer() => self.arithmetic(Value::literal(0_i8), Minus, value),
            of if is_interval(of) => {
                let (returns, args) = (of.clone(), vec![value, Value::literal(-1)]);
                Ok(self.kernel(Op::MultiplyInterval, args, returns))
            }
            of if of.is_numeric() => {
                Ok(Value::new(Expr::Negative(Box::new(value.expr)), value.data_type))
            }
            of if of.is_null() || is_text(of) => self.negate(self.cast(value, &Float64)?),
            of => Err(mismatch("`-`", [of])),
        }
    }

    /// Makes a number of a string or a NULL.
    fn operand(&self, value: Value, other: &DataType, op: Operator) -> Result<Value> {
        let to = match &value.data_type {
            Null if other.is_numeric() => other,
            of if !of.is_null() && !is_text(of) => return Ok(value),
            _ if op == IntegerDivide || (other.is_integer() && !self.is_legacy()) => &Int64,
            _ => &Float64,
        };
        self.cast(value, to)
    }

    fn decimal_arithmetic(&self, left: Value, op: Operator, right: Value) -> Result<Value> {
        let [(p1, s1), (p2, s2)] =
            [&left, &right].map(|side| digits(&side.data_type).unwrap_or((MAX_PRECISION, 0)));
        let (left, right) =
            (self.cast(left, &decimal(p1, s1))?, self.cast(right, &decimal(p2, s2))?);
        let (whole, scale) = match op {
            Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
            Divide => (p1 - s1 + s2, MIN_SCALE.max(s1 + p2 + 1)),
            Modulo => ((p1 - s1).min(p2 - s2), s1.max(s2)),
            _ => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
        };
        if matches!(op, Plus | Minus | Multiply) && whole + scale <= MAX_PRECISION {
            let exact = decimal(whole + scale, scale);
            return Ok(Value::new(binary_expr(left.expr, op, right.expr), exact));
        }
        let kept = scale.min((MAX_PRECISION - whole).max(MIN_SCALE));
        let returns = if op == IntegerDivide { Int64 } else { decimal(whole + kept, kept) };
        Ok(self.kernel(checked(op), vec![left, right], returns))
    }

    fn temporal(&self, left: Value, op: Operator, right: Value) -> Result<Option<Value>> {
        let (a, b) = (left.data_type.clone(), right.data_type.clone());
        let is_days = |of: &DataType| matches!(of, Int8 | Int16 | Int32 | Null);
        Ok(Some(match (&a, op, &b) {
            (_, Plus, _) if !is_datetime(&a) && is_datetime(&b) => {
                return self.temporal(right, op, left);
            }
            (_, Multiply, _) if a.is_numeric() && is_interval(&b) => {
                return self.temporal(right, op, left);
            }
            (Date32, Minus, _) if is_days(&b) && !b.is_null() => {
                return self.temporal(left, Plus, self.negate(self.cast(right, &Int32)?)?);
            }
            (_, Minus, _) if is_interval(&b) => {
                return self.temporal(left, Plus, self.negate(right)?);
            }
            (Date32, Plus, _) if is_days(&b) || b == DAYS => {
                let days = self.cast(right, &Int32)?;
                self.kernel(Op::AddDays, vec![left, days], a)
            }
            (_, Plus, &MONTHS) if is_datetime(&a) => {
                self.kernel(Op::AddMonths, vec![left, right], a)
            }
            (_, Plus, &DAYS | &MICROS) if is_datetime(&a) || is_text(&a) => {
                let start = if a == LOCAL { left } else { self.cast(left, &self.instant())? };
                let returns = start.data_type.clone();
                let sum = self.kernel(Op::AddInterval, vec![start, right], returns);
                if is_text(&a) { self.cast(sum, &STRING)? } else { sum }
            }
            (_, Plus, _) if is_interval(&a) && is_interval(&b) => {
                let sum = self.common_type("`+`", [&a, &b])?;
                self.kernel(Op::AddIntervals, vec![left, right], sum)
            }
            (_, Multiply, _) if is_interval(&a) && b.is_integer() => {
                let product = if a == MONTHS { MONTHS } else { MICROS };
                self.kernel(Op::MultiplyInterval, vec![left, right], product)
            }
            (_, Minus, _) if [&a, &b].iter().all(|of| is_datetime(of) || is_text(of)) => {
                let sides = [&a, &b].into_iter().filter(|of| is_datetime(of));
                let common = self.common_type("`-`", sides)?;
                let args = vec![self.cast(left, &common)?, self.cast(right, &common)?];
                let returns = if common == Date32 { DAYS } else { MICROS };
                self.kernel(Op::SubtractTimes, args, returns)
            }
            _ => return Ok(None),
        }))
    }
}

fn checked(op: Operator) -> Op {
    match op {
        Plus => Op::Add,
        Minus => Op::Subtract,
        Multiply => Op::Multiply,
        Divide => Op::Divide,
        Modulo => Op::Remainder,
        _ => Op::Div,
    }
}
