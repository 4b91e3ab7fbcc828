//! Functions of strings.

use std::ops::Range;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use datafusion::arrow::array::ArrayRef;
use itertools::Itertools;
use lakeway_core::{Error, Result};

use super::{Input, Row};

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
        let digits = row.text(0).bytes().filter(|c| c.is_ascii_alphanumeric() || b"+/=".contains(c));
        let decoded = BASE64.decode(digits.collect_vec());
        decoded.map(Some).map_err(|error| Error::invalid(format!("malformed Base64: {error}")))
    })
}
