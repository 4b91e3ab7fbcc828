//! Functions of strings.

use std::ops::Range;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::i256;
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::arithmetic::{Rounding, rescale};
use super::{Input, Row, display, parse};

/// Spark's strings are no longer, and Arrow's builders would panic soon after.
const MAX_BYTES: usize = i32::MAX as usize;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

fn check_size(units: usize, bytes_each: usize) -> Result<()> {
    match units.checked_mul(bytes_each) {
        Some(..=MAX_BYTES) => Ok(()),
        _ => Err(Error::invalid("a string would be longer than 2 GiB")),
    }
}

fn count(row: Row, arg: usize) -> usize {
    usize::try_from(row.integer(arg)).unwrap_or(0)
}

fn selected(row: Row, size: impl FnOnce() -> usize) -> Range<usize> {
    let start = match row.integer(1) {
        position @ ..0 => size() as i64 + position,
        position => (position - 1).max(0),
    };
    start.max(0) as usize..(start + row.integer(2)).max(0) as usize
}

pub(crate) fn substring(input: &Input) -> Result<ArrayRef> {
    input.map(|row| {
        let range = selected(row, || row.text(0).chars().count());
        row.text(0).chars().skip(range.start).take(range.len()).collect::<String>()
    })
}

pub(crate) fn subbytes(input: &Input) -> Result<ArrayRef> {
    input.map(|row| {
        let range = selected(row, || row.bytes(0).len());
        row.bytes(0).iter().copied().skip(range.start).take(range.len()).collect::<Vec<u8>>()
    })
}

pub(crate) fn pad(input: &Input, in_front: bool) -> Result<ArrayRef> {
    input.each(|row| {
        let kept: String = row.text(0).chars().take(count(row, 1)).collect();
        let missing = count(row, 1) - kept.chars().count();
        check_size(missing, char::MAX.len_utf8())?;
        let padding: String = row.text(2).chars().cycle().take(missing).collect();
        Ok(Some(if in_front { padding + &kept } else { kept + &padding }))
    })
}

pub(crate) fn repeat(input: &Input) -> Result<ArrayRef> {
    input.each(|row| {
        check_size(count(row, 1), row.text(0).len())?;
        Ok(Some(row.text(0).repeat(count(row, 1))))
    })
}

pub(crate) fn locate(input: &Input) -> Result<ArrayRef> {
    input.map(|row| {
        let (wanted, text, start) = (row.text(0), row.text(1), count(row, 2));
        if start == 0 || wanted.is_empty() {
            return i64::from(start > 0);
        }
        let rest = text.char_indices().nth(start - 1).map_or("", |(at, _)| &text[at..]);
        rest.find(wanted).map_or(0, |at| (start + rest[..at].chars().count()) as i64)
    })
}

pub(crate) fn replace(input: &Input) -> Result<ArrayRef> {
    input.map(|row| match row.text(1) {
        "" => row.text(0).to_owned(),
        wanted => row.text(0).replace(wanted, row.text(2)),
    })
}

pub(crate) fn initcap(input: &Input) -> Result<ArrayRef> {
    input.map(|row| {
        let lower = row.text(0).to_lowercase();
        let words = lower.split_inclusive(' ').flat_map(|word| {
            let mut chars = word.chars();
            chars.next().into_iter().flat_map(char::to_uppercase).chain(chars)
        });
        words.collect::<String>()
    })
}

pub(crate) fn split_part(input: &Input) -> Result<ArrayRef> {
    input.each(|row| {
        let (text, delimiter) = (row.text(0), row.text(1));
        let parts = if delimiter.is_empty() { vec![text] } else { text.split(delimiter).collect() };
        let at = super::collection::from_one(row.integer(2), parts.len())?;
        Ok(Some(at.map_or("", |at| parts[at]).to_owned()))
    })
}

/// Brings a `LIKE` pattern to Arrow's escape character, and refuses what Spark refuses.
pub(crate) fn like_pattern(input: &Input) -> Result<ArrayRef> {
    input.each(|row| {
        let (mut chars, escape, mut out) = (row.text(0).chars(), row.text(1), String::new());
        while let Some(mut c) = chars.next() {
            let is_escape = escape.starts_with(c);
            if is_escape {
                let escaped = chars.next().filter(|next| ['%', '_', c].contains(next));
                let misplaced = || Error::invalid(format!("misplaced escape in '{}'", row.text(0)));
                c = escaped.ok_or_else(misplaced)?;
            }
            out.extend((c == '\\' || (is_escape && "%_".contains(c))).then_some('\\'));
            out.push(c);
        }
        Ok(Some(out))
    })
}

/// In lines, as in mail.
pub(crate) fn base64(input: &Input) -> Result<ArrayRef> {
    const LINE_BYTES: usize = 57;
    input.map(|row| row.bytes(0).chunks(LINE_BYTES).map(|line| BASE64.encode(line)).join("\r\n"))
}

pub(crate) fn unbase64(input: &Input) -> Result<ArrayRef> {
    input.each(|row| {
        let digits =
            row.text(0).bytes().filter(|c| c.is_ascii_alphanumeric() || b"+/=".contains(c));
        let decoded = BASE64.decode(digits.collect_vec());
        decoded.map(Some).map_err(|error| Error::invalid(format!("malformed Base64: {error}")))
    })
}

/// Numbers are unsigned, unless the second base is negative.
pub(crate) fn convert_base(input: &Input) -> Result<ArrayRef> {
    input.each(|row| {
        let (text, from, to) = (row.text(0).trim_matches(' '), row.integer(1), row.integer(2));
        if text.is_empty() || !(2..=36).contains(&from) || !(2..=36).contains(&to.abs()) {
            return Ok(None);
        }
        let mut digits =
            text.strip_prefix('-').unwrap_or(text).chars().map_while(|c| c.to_digit(from as u32));
        let number = digits
            .try_fold(0_u64, |n, digit| n.checked_mul(from as u64)?.checked_add(digit.into()));
        let number = input
            .or_fail(number, || format!("'{text}' does not fit in 64 bits"))?
            .unwrap_or(u64::MAX);
        let (is_negative, is_large) = (text.starts_with('-'), number.cast_signed() < 0);
        let (sign, number) = match (to < 0, is_negative, is_large) {
            (false, true, true) => ("", u64::MAX),
            (false, true, false) => ("", number.wrapping_neg()),
            (true, _, true) => ("-", number.wrapping_neg()),
            (true, true, false) => ("-", number),
            _ => ("", number),
        };
        let base = to.unsigned_abs();
        let rests =
            std::iter::successors(Some(number), |rest| Some(rest / base).filter(|rest| *rest > 0));
        let digits = rests
            .filter_map(|rest| char::from_digit((rest % base) as u32, base as u32))
            .collect_vec();
        Ok(Some(format!("{sign}{}", digits.iter().rev().join("").to_uppercase())))
    })
}

/// With commas between the thousands, rounded half to even.
pub(crate) fn format_number(input: &Input) -> Result<ArrayRef> {
    const MAX_PLACES: i64 = 38;
    let is_floating = input.args[0].data_type().is_floating();
    input.each(|row| {
        let places = match row.integer(1) {
            ..0 => return Ok(None),
            places => places.min(MAX_PLACES + 1) as i32,
        };
        let shortest = || parse::decimal(&format!("{:e}", row.double(0)));
        let exact = match is_floating {
            // Java rounds the binary value, but pads the shortest decimal.
            true if shortest().is_some_and(|(_, scale)| scale > places) => {
                parse::decimal(&format!("{:.*}", places as usize, row.double(0)))
            }
            true => shortest(),
            false => Some((i256::from_i128(row.decimal(0).0), row.decimal(0).1)),
        };
        let rounded =
            exact.and_then(|(number, scale)| rescale(number, scale, places, Rounding::HalfEven));
        let rounded = rounded.filter(|_| i64::from(places) <= MAX_PLACES);
        let rounded = rounded
            .ok_or_else(|| Error::unsupported("`format_number` writes at most 38 digits"))?;
        let text = display::decimal((rounded.abs(), places), true);
        let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
        let mut thousands = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
        let is_negative = row.decimal(0).0 < 0 || row.double(0).is_sign_negative();
        Ok(Some(format!("{}{}{fraction}", if is_negative { "-" } else { "" }, thousands.join(","))))
    })
}
