//! Arithmetic that checks for overflow and division by zero, and rounds as Spark does.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Decimal256Type, i256};
use datafusion::logical_expr::Operator::{
    self, Divide, IntegerDivide, Minus, Modulo, Multiply, Plus,
};
use lakeway_core::Result;

use super::{Input, Row, parse};
use crate::rules::Mode;
use crate::rules::types::{digits, name_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    HalfUp,
    HalfEven,
    Floor,
    Ceiling,
    Down,
}

pub(crate) fn run(input: &Input, op: Operator) -> Result<ArrayRef> {
    let (left, right) = (&input.args[0], &input.args[1]);
    if left.data_type().is_integer() {
        // Arrow is faster, but cannot say which rows failed.
        let whole_batch = match op {
            Plus => numeric::add(left, right),
            Minus => numeric::sub(left, right),
            Multiply => numeric::mul(left, right),
            Modulo => numeric::rem(left, right),
            _ => numeric::div(left, right),
        };
        if let Ok(result) = whole_batch {
            return Ok(result);
        }
    }
    let divides = matches!(op, Divide | IntegerDivide | Modulo);
    let by_zero = || "division by zero; `try_divide` gives NULL instead".to_owned();
    if left.data_type().is_floating() {
        return input.each(|row| {
            let (a, b) = (row.double(0), row.double(1));
            input.or_fail((b != 0.0).then(|| if op == Modulo { a % b } else { a / b }), by_zero)
        });
    }
    let scale = digits(&input.returns).map_or(0, |(_, scale)| scale);
    input.exact(|row| match (row.decimal(0), row.decimal(1)) {
        (_, (0, _)) if divides => input.or_fail(None, by_zero),
        (a, b) => input.or_fail(compute(a, op, b, scale), || input.overflow()),
    })
}

fn compute((a, s1): (i128, i32), op: Operator, (b, s2): (i128, i32), scale: i32) -> Option<i128> {
    if op == Multiply && scale == s1 + s2 {
        return a.checked_mul(b);
    }
    let (a, b, common) = (i256::from_i128(a), i256::from_i128(b), s1.max(s2));
    let aligned = || Some((shift(a, common - s1)?, shift(b, common - s2)?));
    let (exact, exact_scale) = match op {
        Plus => (aligned().and_then(|(a, b)| a.checked_add(b))?, common),
        Minus => (aligned().and_then(|(a, b)| a.checked_sub(b))?, common),
        Multiply => (a.checked_mul(b)?, s1 + s2),
        Modulo => (aligned().and_then(|(a, b)| a.checked_rem(b))?, common),
        IntegerDivide => (aligned().and_then(|(a, b)| a.checked_div(b))?, 0),
        _ => {
            let places = scale - s1 + s2;
            let (a, b) = (shift(a, places.max(0))?, shift(b, (-places).max(0))?);
            (quotient(a, b, Rounding::HalfUp)?, scale)
        }
    };
    rescale(exact, exact_scale, scale, Rounding::HalfUp)
}

fn shift(number: i256, places: i32) -> Option<i256> {
    if places == 0 || number == i256::ZERO {
        return Some(number);
    }
    let places = u32::try_from(places).ok()?;
    let power = 10_i128.checked_pow(places).map(i256::from_i128);
    number.checked_mul(power.or_else(|| i256::from_i128(10).checked_pow(places))?)
}

fn quotient(a: i256, b: i256, rounding: Rounding) -> Option<i256> {
    let whole = match (a.to_i128(), b.to_i128()) {
        (Some(a), Some(b)) => i256::from_i128(a.checked_div(b)?),
        _ => a.checked_div(b)?,
    };
    let rest = (a - whole * b).wrapping_abs();
    let (is_negative, to_next) = (a.is_negative() != b.is_negative(), b.wrapping_abs() - rest);
    let away = match rounding {
        _ if rest == i256::ZERO => false,
        Rounding::HalfUp => rest >= to_next,
        Rounding::HalfEven => rest > to_next || (rest == to_next && whole.as_i128() % 2 != 0),
        Rounding::Floor => is_negative,
        Rounding::Ceiling => !is_negative,
        Rounding::Down => false,
    };
    Some(whole + i256::from_i128(if is_negative { -i128::from(away) } else { away.into() }))
}

/// The digits of a decimal at another scale, or `None` if they are too many.
pub(crate) fn rescale(number: i256, from: i32, to: i32, rounding: Rounding) -> Option<i128> {
    /// The greatest power of ten in 256 bits.
    const MAX_PLACES: i32 = 76;
    match to.saturating_sub(from) {
        places @ 0.. => shift(number, places)?.to_i128(),
        places => {
            quotient(number, shift(i256::ONE, -places.max(-MAX_PLACES))?, rounding)?.to_i128()
        }
    }
}

/// Rounds the first argument to as many places as the second says.
pub(crate) fn round(input: &Input, rounding: Rounding) -> Result<ArrayRef> {
    let places = |row: Row| row.integer(1).clamp(-400, 400) as i32;
    if input.returns.is_floating() {
        return input.map(|row| {
            // What is rounded is the number as it prints, not its binary value.
            let number = row.double(0);
            let printed = parse::decimal(&format!("{number:e}"));
            let rounded =
                printed.filter(|(_, scale)| *scale > places(row)).and_then(|(n, scale)| {
                    let rounded = rescale(n, scale, places(row), rounding)?;
                    format!("{rounded}e{}", -places(row)).parse().ok()
                });
            rounded.unwrap_or(number + 0.0)
        });
    }
    let kept = digits(&input.returns).map_or(0, |(_, scale)| scale);
    input.exact(|row| {
        let (number, scale) = row.decimal(0);
        let places = places(row).min(scale);
        let rounded = rescale(i256::from_i128(number), scale, places, rounding);
        let padded = rounded.and_then(|n| rescale(i256::from_i128(n), places, kept, rounding));
        input.or_fail(padded, || input.overflow())
    })
}

/// A sum, in the narrower type of the result.
pub(crate) fn narrow(input: &Input) -> Result<ArrayRef> {
    let Some(wide) = input.args[0].as_primitive_opt::<Decimal256Type>() else {
        return input.exact(|row| Ok(Some(row.decimal(0).0)));
    };
    let sums = wide.unary::<_, Decimal128Type>(|sum| sum.to_i128().unwrap_or(i128::MAX));
    narrow(&input.with(vec![Arc::new(sums)], &input.returns))
}

impl Input {
    /// Computes the digits of an integer or a decimal, and checks that they fit the result's type.
    pub(crate) fn exact(&self, compute: impl Fn(Row) -> Result<Option<i128>>) -> Result<ArrayRef> {
        if let DataType::Decimal128(precision, _) = self.returns {
            let limit = 10_u128.pow(precision.into());
            return self.each(|row| match compute(row)? {
                Some(n) if n.unsigned_abs() >= limit => self.or_fail(None, || self.overflow()),
                other => Ok(other),
            });
        }
        let unused_bits = 128 - 8 * self.returns.primitive_width().unwrap_or(8);
        self.each(|row| {
            let Some(number) = compute(row)? else { return Ok(None) };
            let wrapped = (number << unused_bits) >> unused_bits;
            let fits = wrapped == number || self.mode == Mode::Legacy;
            self.or_fail(fits.then_some(wrapped as i64), || self.overflow())
        })
    }

    pub(crate) fn overflow(&self) -> String {
        format!("overflow: a result does not fit in {}", name_of(&self.returns))
    }
}
