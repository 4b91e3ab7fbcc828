//! Which casts exist, and which of them Arrow does as Spark would.

use datafusion::arrow::datatypes::DataType::{self, *};
use lakeway_core::types::children;
use lakeway_core::{Error, Result};

use super::Rules;
use super::types::{DAYS, digits, is_bytes, is_datetime, is_text, name_of};
use crate::kernel::Op;
use crate::value::Value;

/// A double holds every decimal of this many digits.
const DOUBLE_DIGITS: u8 = 15;

impl Rules {
    pub(crate) fn cast(&self, value: Value, to: &DataType) -> Result<Value> {
        let from = &value.data_type;
        if from == to {
            return Ok(value);
        }
        if from.is_null() && value.as_literal().is_some() {
            return Value::null(to);
        }
        if is_lossless(from, to) {
            return Ok(match value.as_literal() {
                Some(literal) => Value::literal(literal.cast_to(to)?),
                None => value.retyped(to),
            });
        }
        if !exists(from, to) {
            let (from, to) = (name_of(from), name_of(to));
            return Err(Error::unsupported(format!("a cast of {from} to {to} is not supported")));
        }
        Ok(self.kernel(Op::Cast, vec![value], to.clone()))
    }
}

pub(crate) fn is_lossless(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (Null, _) => !to.is_nested(),
        (Float32, Float64) | (Timestamp(_, Some(_)), Timestamp(_, Some(_))) => true,
        (Decimal128(precision, _), Float64) => *precision <= DOUBLE_DIGITS,
        _ if is_text(from) => is_text(to) || matches!(to, Binary | BinaryView),
        _ if is_bytes(from) => is_bytes(to),
        _ if from.is_integer() && (to.is_floating() || is_text(to)) => true,
        _ => match (digits(from), digits(to)) {
            (Some((p1, s1)), Some((p2, s2))) if from.is_integer() || to.is_decimal() => {
                s1 <= s2 && p1 - s1 <= p2 - s2
            }
            _ => false,
        },
    }
}

fn exists(from: &DataType, to: &DataType) -> bool {
    let is_number = |of: &DataType| *of == Boolean || of.is_floating() || digits(of).is_some();
    let is_plain = |of: &DataType| is_number(of) || is_datetime(of);
    match (from, to) {
        _ if from == to || from.is_null() || is_lossless(from, to) => true,
        (List(_), List(_)) | (Map(..), Map(..)) | (Struct(_), Struct(_)) => {
            let (from, to) = (children(from), children(to));
            from.len() == to.len()
                && from.iter().zip(to).all(|(a, b)| exists(a.data_type(), b.data_type()))
        }
        (List(_) | Map(..) | Struct(_), _) => {
            is_text(to) && children(from).iter().all(|field| exists(field.data_type(), to))
        }
        (&DAYS, _) => is_text(to) || to.is_integer() || matches!(to, Duration(_)),
        _ if is_text(to) => is_plain(from) || is_bytes(from),
        _ if is_text(from) => is_plain(to),
        (Timestamp(_, Some(_)), other) | (other, Timestamp(_, Some(_))) => {
            is_plain(other) && *other != Boolean
        }
        _ => (is_number(from) && is_number(to)) || (is_datetime(from) && is_datetime(to)),
    }
}
