//! Values that are not nested, from their text. What does not parse is NULL.

use std::borrow::Cow;

use datafusion::arrow::datatypes::{DataType, MAX_DECIMAL128_FOR_EACH_PRECISION};

use super::time;
use crate::calendar::Zone;
use crate::decode::column::Scalar;

/// Whose rules apply.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Hive,
    /// With the zone of timestamps that name none.
    Spark(Zone),
}

#[inline]
pub(super) fn parse<'a>(text: &'a [u8], to: &DataType, dialect: Dialect) -> Option<Scalar<'a>> {
    let whole = |bits: u32| {
        let value = integer(text, dialect)?;
        matches!(value >> (bits - 1), 0 | -1).then_some(Scalar::Integer(value))
    };
    match *to {
        DataType::Int8 => whole(8),
        DataType::Int16 => whole(16),
        DataType::Int32 => whole(32),
        DataType::Int64 => whole(64),
        DataType::Float32 => float::<f32>(text, dialect).map(|value| Scalar::Float(value.into())),
        DataType::Float64 => float(text, dialect).map(Scalar::Float),
        DataType::Decimal128(precision, scale) => {
            decimal(text, precision, scale, dialect).map(Scalar::Decimal)
        }
        DataType::Boolean if text.eq_ignore_ascii_case(b"true") => Some(Scalar::Integer(1)),
        DataType::Boolean => text.eq_ignore_ascii_case(b"false").then_some(Scalar::Integer(0)),
        DataType::Date32 => time::date(text, dialect).map(Scalar::Integer),
        DataType::Timestamp(_, ref zone) => {
            time::timestamp(text, zone.is_some(), dialect).map(Scalar::Integer)
        }
        DataType::Binary | DataType::BinaryView if dialect == Dialect::Hive => {
            // Hive takes for Base64 whatever could be.
            let decoded = base64(text).filter(|bytes| !bytes.is_empty());
            Some(Scalar::Bytes(decoded.map_or(text.into(), Cow::Owned)))
        }
        DataType::Utf8 | DataType::Utf8View | DataType::Binary | DataType::BinaryView => {
            Some(Scalar::Bytes(text.into()))
        }
        _ => None,
    }
}

/// As Java trims.
pub(super) fn trim(mut text: &[u8]) -> &[u8] {
    while let [..=b' ', rest @ ..] | [rest @ .., ..=b' '] = text {
        text = rest;
    }
    text
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// Hive drops a fraction.
#[inline]
fn integer(text: &[u8], dialect: Dialect) -> Option<i64> {
    let (is_negative, digits) = split_sign(text);
    let mut size = 0_u64;
    for (at, &byte) in digits.iter().enumerate() {
        if byte.is_ascii_digit() {
            size = size.checked_mul(10)?.checked_add(u64::from(byte - b'0'))?;
        } else if byte == b'.'
            && dialect == Dialect::Hive
            && digits[at + 1..].iter().all(u8::is_ascii_digit)
        {
            break;
        } else {
            return None;
        }
    }
    let value = if is_negative { 0_i64.checked_sub_unsigned(size) } else { size.try_into().ok() };
    value.filter(|_| !digits.is_empty())
}

/// Java's spellings, and not Rust's `inf` and `nan`.
fn float<T: std::str::FromStr>(text: &[u8], dialect: Dialect) -> Option<T> {
    let text = trim(text);
    let number = match (split_sign(text).1, text) {
        (b"NaN", _) => b"NaN",
        (b"Infinity", _) => text,
        (b"Inf", _) if dialect != Dialect::Hive => text,
        ([b'0'..=b'9' | b'.', ..], [number @ .., b'f' | b'F' | b'd' | b'D'] | number) => number,
        _ => return None,
    };
    str::from_utf8(number).ok()?.parse().ok()
}

/// Rounds half away from zero.
fn decimal(text: &[u8], precision: u8, scale: i8, dialect: Dialect) -> Option<i128> {
    let (is_negative, text) = split_sign(text);
    let value = match short_decimal(text, scale) {
        Some(value) => value.into(),
        None => any_decimal(text, scale, dialect)?,
    };
    let fits = value <= *MAX_DECIMAL128_FOR_EACH_PRECISION.get(usize::from(precision))?;
    fits.then_some(if is_negative { -value } else { value })
}

/// The usual kind: a few digits, with no more places than `scale`.
#[inline]
fn short_decimal(text: &[u8], scale: i8) -> Option<u64> {
    let (mut value, mut places) = (0_u64, None);
    if !(1..=18).contains(&text.len()) || text == b"." {
        return None;
    }
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => value = value * 10 + u64::from(byte - b'0'),
            b'.' if places.is_none() => places = Some(text.len() - at - 1),
            _ => return None,
        }
    }
    let missing = u32::try_from(scale).ok()?.checked_sub(places.unwrap_or(0) as u32)?;
    value.checked_mul(10_u64.checked_pow(missing)?)
}

fn any_decimal(text: &[u8], scale: i8, dialect: Dialect) -> Option<i128> {
    let (digits, exponent) = match text.iter().position(|byte| matches!(byte, b'e' | b'E')) {
        Some(at) => (&text[..at], str::from_utf8(&text[at + 1..]).ok()?.parse::<i32>().ok()?),
        None => (text, 0),
    };
    let point = digits.iter().position(|&byte| byte == b'.').unwrap_or(digits.len());
    let (whole, fraction) = (&digits[..point], digits.get(point + 1..).unwrap_or_default());
    // Spark allows separators of thousands.
    let whole = whole.iter().filter(|&&byte| byte != b',' || dialect == Dialect::Hive);
    let mut places = whole.clone().count() as i64 + i64::from(exponent) + i64::from(scale);
    let (mut value, mut has_digit) = (0_i128, false);
    for byte in whole.chain(fraction) {
        let digit = i128::from(byte.checked_sub(b'0').filter(|&digit| digit < 10)?);
        if places > 0 {
            value = value.checked_mul(10)?.checked_add(digit)?;
        } else if places == 0 && digit >= 5 {
            value = value.checked_add(1)?;
        }
        (places, has_digit) = (places - 1, true);
    }
    if places > 0 && value != 0 {
        value = value.checked_mul(10_i128.checked_pow(places.try_into().ok()?)?)?;
    }
    has_digit.then_some(value)
}

/// Either alphabet, with white space and spare bits ignored, as Hive's decoder has it.
pub(super) fn base64(text: &[u8]) -> Option<Vec<u8>> {
    let (mut bytes, mut held, mut bits, mut has_ended) = (Vec::new(), 0_u32, 0, false);
    for &byte in text {
        has_ended |= byte == b'=';
        let digit = match byte {
            b'A'..=b'Z' => byte - b'A',
            b'a'..=b'z' => byte - b'a' + 26,
            b'0'..=b'9' => byte - b'0' + 52,
            b'+' | b'-' => 62,
            b'/' | b'_' => 63,
            b'=' | b' ' | b'\t' | b'\n' | b'\r' => continue,
            _ => return None,
        };
        (held, bits) = (held << 6 | u32::from(digit), (bits + 6) % 8);
        if bits != 6 && !has_ended {
            bytes.push((held >> bits) as u8);
        }
    }
    Some(bytes)
}
