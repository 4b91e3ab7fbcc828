//! Literals.

use datafusion::arrow::datatypes::{DataType, i256};
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{self, Interval, TypedString};
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::{Binder, quoted, unsupported};
use crate::kernel::arithmetic::{Rounding, rescale};
use crate::kernel::parse;
use crate::kernel::time::{DAY, SECOND};
use crate::rules::Mode;
use crate::rules::types::{MAX_PRECISION, is_datetime};
use crate::value::Value;

/// The fields of `'1 02:03:04' DAY TO SECOND`, and of `'1-2' YEAR TO MONTH`.
const FIELDS: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];

pub(super) fn value(literal: &ast::Value) -> Result<Value> {
    let malformed = || Error::invalid(format!("{} is malformed or out of range", quoted(literal)));
    Ok(Value::literal(match literal {
        ast::Value::Null => ScalarValue::Null,
        ast::Value::Boolean(truth) => (*truth).into(),
        ast::Value::SingleQuotedString(text) => text.as_str().into(),
        ast::Value::Number(digits, true) => digits.parse::<i64>().map_err(|_| malformed())?.into(),
        ast::Value::Number(text, false) => number(text).ok_or_else(malformed)?,
        ast::Value::HexStringLiteral(digits) => {
            ScalarValue::Binary(Some(parse::hex(digits).ok_or_else(malformed)?))
        }
        other => return Err(unsupported(quoted(other))),
    }))
}

fn number(text: &str) -> Option<ScalarValue> {
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    match &text[digits.len()..] {
        "Y" => digits.parse::<i8>().ok().map(Into::into),
        "S" => digits.parse::<i16>().ok().map(Into::into),
        "F" => digits.parse::<f32>().ok().filter(|n| n.is_finite()).map(Into::into),
        suffix if suffix == "D" || (suffix.is_empty() && digits.contains(['e', 'E'])) => {
            digits.parse::<f64>().ok().filter(|n| n.is_finite()).map(Into::into)
        }
        "" if let Ok(small) = digits.parse::<i32>() => Some(small.into()),
        "" if let Ok(large) = digits.parse::<i64>() => Some(large.into()),
        _ => {
            let (number, written) = parse::decimal(digits)?;
            let scale = written.max(0);
            let number = rescale(number, written, scale, Rounding::Down)?;
            let precision =
                scale.max(number.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1);
            (precision <= MAX_PRECISION).then_some(ScalarValue::Decimal128(
                Some(number),
                precision as u8,
                scale as i8,
            ))
        }
    }
}

impl Binder<'_> {
    pub(super) fn typed_literal(&self, typed: &TypedString) -> Result<Value> {
        let to = self.rules.parse_type(&typed.data_type.to_string().replace("_LTZ", ""));
        let to: DataType = to.ok().filter(is_datetime).ok_or_else(|| unsupported(quoted(typed)))?;
        self.constant(self.rules.with_mode(Mode::Ansi).cast(value(&typed.value.value)?, &to)?)
    }
}

/// The parser has brought it to `1 day 2 hours` or `1 02:00 day to minute`.
pub(super) fn interval(interval: &Interval) -> Result<Value> {
    let text = interval.value.to_string().replace('\'', "").to_lowercase();
    let words = text.trim().trim_start_matches("interval").split_whitespace().collect_vec();
    let parts = match words[..] {
        [ref amount @ .., first, "to", last] => ranged(&amount.join(" "), first, last),
        _ if words.len().is_multiple_of(2) => {
            Some(words.iter().tuples().map(|(n, unit)| (n.to_string(), *unit)).collect())
        }
        _ => None,
    };
    let sum = parts.filter(|parts| !parts.is_empty()).and_then(|parts| sum(&parts));
    sum.map(Value::literal).ok_or_else(|| unsupported(quoted(interval)))
}

fn ranged(amount: &str, first: &str, last: &str) -> Option<Vec<(String, &'static str)>> {
    let place = |unit| FIELDS.iter().position(|field| *field == unit);
    let units = FIELDS.get(place(first)?..=place(last)?)?;
    let sign = if amount.starts_with('-') { "-" } else { "" };
    let amounts =
        amount.strip_prefix(['-', '+']).unwrap_or(amount).split([' ', ':', '-']).collect_vec();
    let signed = amounts.iter().map(|amount| format!("{sign}{amount}"));
    (amounts.len() == units.len()).then(|| signed.zip(units.iter().copied()).collect())
}

fn sum(parts: &[(String, &str)]) -> Option<ScalarValue> {
    let (mut total, mut sizes) = (0_i64, Vec::new());
    for (amount, unit) in parts {
        let (is_months, size) = match unit.strip_suffix('s').unwrap_or(unit) {
            "year" => (true, 12),
            "month" => (true, 1),
            "week" => (false, 7 * DAY),
            "day" => (false, DAY),
            "hour" => (false, 3600 * SECOND),
            "minute" => (false, 60 * SECOND),
            "second" => (false, SECOND),
            "millisecond" => (false, 1000),
            "microsecond" => (false, 1),
            _ => return None,
        };
        let (digits, scale) =
            parse::decimal(amount).filter(|(_, scale)| *scale == 0 || size == SECOND)?;
        let part = rescale(digits.checked_mul(i256::from(size))?, scale, 0, Rounding::Down)?;
        total = total.checked_add(part.try_into().ok()?)?;
        sizes.push((is_months, size));
    }
    Some(match sizes.iter().map(|(is_months, _)| is_months).all_equal_value().ok()? {
        true => ScalarValue::IntervalYearMonth(Some(total.try_into().ok()?)),
        false if sizes.iter().all(|(_, size)| *size >= DAY) => {
            ScalarValue::new_interval_dt((total / DAY) as i32, 0)
        }
        false => ScalarValue::DurationMicrosecond(Some(total)),
    })
}
