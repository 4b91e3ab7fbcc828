//! Avro's binary values.

use super::schema::Layout;
use crate::decode::column::{Column, Scalar};
use crate::decode::cursor::{Cursor, Damage};

/// How many items that take no bytes an array may hold, and how many such rows a block.
const MAX_EMPTY_ITEMS: usize = 256;
const MAX_EMPTY_ROWS: u64 = 1 << 16;

pub(super) fn read(
    cursor: &mut Cursor<'_>,
    layout: &Layout,
    column: &mut Column,
) -> Result<(), Damage> {
    let value = match layout {
        Layout::Null => None,
        Layout::Boolean => Some(Scalar::Integer(cursor.byte()?.into())),
        Layout::Varint => Some(Scalar::Integer(cursor.signed_varint()?)),
        Layout::Float => Some(Scalar::Float(f32::from_le_bytes(cursor.array()?).into())),
        Layout::Double => Some(Scalar::Float(f64::from_le_bytes(cursor.array()?))),
        Layout::Bytes(length) => Some(Scalar::Bytes(bytes(cursor, *length)?.into())),
        Layout::Decimal(length) => Some(Scalar::Decimal(decimal(bytes(cursor, *length)?)?)),
        Layout::Enum(symbols) => Some(Scalar::Bytes(choose(cursor, symbols)?.as_bytes().into())),
        Layout::Union(branches) => {
            let branch = choose(cursor, branches)?;
            return read(cursor, branch, column);
        }
        Layout::Record(parts) | Layout::Repeated(parts) => {
            let mut item = |cursor: &mut Cursor<'_>| {
                let mut parts = parts.iter().zip(&mut column.children);
                parts.try_for_each(|(part, child)| read(cursor, part, child))
            };
            match layout {
                Layout::Record(_) => item(cursor)?,
                _ => each_item(cursor, item)?,
            }
            column.push_nested();
            return Ok(());
        }
    };
    column.push(value);
    Ok(())
}

pub(super) fn skip(cursor: &mut Cursor<'_>, layout: &Layout) -> Result<(), Damage> {
    let all = |cursor: &mut Cursor<'_>, parts: &[Layout]| {
        parts.iter().try_for_each(|part| skip(cursor, part))
    };
    match layout {
        Layout::Null => Ok(()),
        Layout::Boolean | Layout::Varint | Layout::Enum(_) => cursor.varint().map(drop),
        Layout::Float => cursor.take(4).map(drop),
        Layout::Double => cursor.take(8).map(drop),
        Layout::Bytes(length) | Layout::Decimal(length) => bytes(cursor, *length).map(drop),
        Layout::Union(branches) => choose(cursor, branches).and_then(|one| skip(cursor, one)),
        Layout::Record(parts) => all(cursor, parts),
        Layout::Repeated(parts) => each_item(cursor, |cursor| all(cursor, parts)),
    }
}

pub(super) fn each_item<'a>(
    cursor: &mut Cursor<'a>,
    mut item: impl FnMut(&mut Cursor<'a>) -> Result<(), Damage>,
) -> Result<(), Damage> {
    let (start, mut items) = (cursor.0.len(), 0);
    loop {
        let count = cursor.signed_varint()?;
        if count == 0 {
            return Ok(());
        } else if count < 0 {
            // The block's size in bytes.
            cursor.varint()?;
        }
        for _ in 0..count.unsigned_abs() {
            item(cursor)?;
            items += 1;
            if items > start - cursor.0.len() + MAX_EMPTY_ITEMS {
                return Err(Damage("an array has more items than bytes"));
            }
        }
    }
}

pub(super) fn check_count(items: u64, bytes: usize) -> Result<(), Damage> {
    if items > bytes as u64 + MAX_EMPTY_ROWS {
        return Err(Damage("a block has more rows than bytes"));
    }
    Ok(())
}

#[inline]
pub(super) fn bytes<'a>(cursor: &mut Cursor<'a>, fixed: Option<usize>) -> Result<&'a [u8], Damage> {
    let length = fixed.map_or_else(|| cursor.signed_varint().map(|length| length as usize), Ok)?;
    cursor.take(length)
}

#[inline]
fn choose<'a, T>(cursor: &mut Cursor<'_>, choices: &'a [T]) -> Result<&'a T, Damage> {
    choices
        .get(cursor.signed_varint()? as usize)
        .ok_or(Damage("a union or enum has no such choice"))
}

fn decimal(bytes: &[u8]) -> Result<i128, Damage> {
    let Some((first, rest)) = bytes.split_first() else { return Ok(0) };
    let append = |value: i128, &byte: &u8| Some(value.checked_mul(256)? | i128::from(byte));
    rest.iter().try_fold(first.cast_signed().into(), append).ok_or(Damage("a decimal is too large"))
}
