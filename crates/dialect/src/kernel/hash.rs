//! Spark's variant of the 32-bit MurmurHash3.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array};
use datafusion::arrow::datatypes::DataType::{self, *};
use lakeway_core::Result;

use super::{Input, Row};
use crate::rules::types::{is_bytes, is_text};

const SEED: u32 = 42;

/// A decimal of more digits is hashed as Java's `BigInteger`.
const LONG_DIGITS: u8 = 18;

pub(crate) fn murmur3(input: &Input) -> Result<ArrayRef> {
    let mut hashes = vec![SEED; input.args[0].len()];
    for arg in &input.args {
        input.with(vec![Arc::clone(arg)], &Int32).rows::<()>(&mut |row| {
            hashes[row.at] = hash(&bytes(row, arg.data_type()), hashes[row.at]);
            Ok(None)
        })?;
    }
    Ok(Arc::new(Int32Array::from_iter_values(hashes.into_iter().map(u32::cast_signed))))
}

fn bytes(row: Row, of: &DataType) -> Vec<u8> {
    match of {
        _ if is_text(of) => row.text(0).into(),
        _ if is_bytes(of) => row.bytes(0).into(),
        Float32 => (row.double(0) as f32 + 0.0).to_le_bytes().into(),
        Float64 => (row.double(0) + 0.0).to_le_bytes().into(),
        Decimal128(..=LONG_DIGITS, _) => (row.decimal(0).0 as i64).to_le_bytes().into(),
        Decimal128(..) => {
            let number = row.decimal(0).0;
            let sign_bits = if number < 0 { number.leading_ones() } else { number.leading_zeros() };
            number.to_be_bytes()[(sign_bits as usize - 1) / 8..].into()
        }
        Boolean | Int8 | Int16 | Int32 | Date32 | &crate::rules::types::MONTHS => {
            (row.integer(0) as i32).to_le_bytes().into()
        }
        _ => row.integer(0).to_le_bytes().into(),
    }
}

fn hash(bytes: &[u8], seed: u32) -> u32 {
    let (words, tail) = bytes.as_chunks();
    // Unlike the standard, each byte of the tail is a word of its own.
    let tail = tail.iter().map(|byte| i32::from(byte.cast_signed()).cast_unsigned());
    let mixed =
        words.iter().copied().map(u32::from_le_bytes).chain(tail).fold(seed, |hash, word| {
            let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
            (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
        });
    let hash = mixed ^ bytes.len() as u32;
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    hash ^ (hash >> 16)
}
