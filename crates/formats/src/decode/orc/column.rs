//! One column of one stripe, a batch at a time.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, BooleanArray, Float32Array, Float64Array, UInt64Array};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{TakeOptions, take};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use lakeway_core::types::children;
use lakeway_core::{Error, Result};
use orc_rust::proto::StripeFooter;
use orc_rust::proto::column_encoding::Kind as EncodingKind;
use orc_rust::proto::stream::Kind as StreamKind;
use orc_rust::proto::r#type::Kind;

use super::Footer;
use super::runs::{Bits, Runs, Scheme, check_count};
use super::stream::Stream;
use crate::calendar::Zone;
use crate::convert::nest;
use crate::decode::column::{decimals, integers, offsets, strings};
use crate::decode::cursor::{Cursor, Damage, unzigzag};

/// 2015-01-01, from which timestamps count, in the writer's zone.
const EPOCH_SECOND: i64 = 1_420_070_400;

/// The longest varint of 128 bits.
const MAX_DECIMAL_BYTES: usize = 19;

/// The streams of the columns that are read.
pub(super) struct Stripe<'a> {
    pub(super) file: &'a Footer,
    pub(super) footer: StripeFooter,
    pub(super) streams: HashMap<(u32, StreamKind), Bytes>,
}

pub(super) struct ColumnReader {
    data_type: DataType,
    present: Option<Bits>,
    values: Values,
}

enum Values {
    Booleans(Bits),
    Integers(Runs),
    Floats(Stream),
    Strings { lengths: Runs, bytes: Stream },
    Dictionary { keys: Runs, entries: ArrayRef },
    Decimals { digits: Stream, scales: Runs, scale: i64 },
    Timestamps { seconds: Runs, nanos: Runs, zone: Zone },
    Struct(Vec<ColumnReader>),
    Repeated { lengths: Runs, parts: Vec<ColumnReader> },
}

impl ColumnReader {
    pub(super) fn new(stripe: &Stripe<'_>, id: u32, data_type: &DataType) -> Result<Self> {
        let stored = &stripe.file.types[id as usize];
        let encoding = stripe.footer.columns.get(id as usize);
        let encoding = encoding.ok_or(Damage("a stripe lacks a column"))?;
        let find = |kind| stripe.streams.get(&(id, kind)).cloned();
        let stream = |kind| Stream::new(find(kind).unwrap_or_default(), stripe.file.compression);
        let runs = |kind, signed| match encoding.kind() {
            EncodingKind::Direct | EncodingKind::Dictionary => {
                Runs::new(stream(kind), Scheme::V1 { signed })
            }
            _ => Runs::new(stream(kind), Scheme::V2 { signed }),
        };
        let parts = || -> Result<Vec<Self>> {
            let parts = stored.subtypes.iter().zip(children(data_type));
            parts.map(|(&id, field)| Self::new(stripe, id, field.data_type())).collect()
        };
        let has_dictionary =
            matches!(encoding.kind(), EncodingKind::Dictionary | EncodingKind::DictionaryV2);
        let values = match stored.kind() {
            Kind::Boolean => Values::Booleans(Bits::new(stream(StreamKind::Data))),
            Kind::Byte => Values::Integers(Runs::new(stream(StreamKind::Data), Scheme::Bytes)),
            Kind::Short | Kind::Int | Kind::Long | Kind::Date => {
                Values::Integers(runs(StreamKind::Data, true))
            }
            Kind::Float | Kind::Double => Values::Floats(stream(StreamKind::Data)),
            Kind::String | Kind::Varchar | Kind::Char | Kind::Binary if has_dictionary => {
                let lengths =
                    runs(StreamKind::Length, false).read(encoding.dictionary_size() as _)?;
                let mut bytes = stream(StreamKind::DictionaryData);
                let entries = read_strings(lengths, &mut bytes, None, data_type)?;
                Values::Dictionary { keys: runs(StreamKind::Data, false), entries }
            }
            Kind::String | Kind::Varchar | Kind::Char | Kind::Binary => Values::Strings {
                lengths: runs(StreamKind::Length, false),
                bytes: stream(StreamKind::Data),
            },
            Kind::Decimal => Values::Decimals {
                digits: stream(StreamKind::Data),
                scales: runs(StreamKind::Secondary, true),
                scale: if let DataType::Decimal128(_, scale) = *data_type {
                    scale.into()
                } else {
                    0
                },
            },
            kind @ (Kind::Timestamp | Kind::TimestampInstant) => Values::Timestamps {
                seconds: runs(StreamKind::Data, true),
                nanos: runs(StreamKind::Secondary, false),
                zone: match stripe.footer.writer_timezone() {
                    name if kind == Kind::Timestamp && !name.is_empty() => Zone::parse(name)?,
                    _ => Zone::UTC,
                },
            },
            Kind::Struct => Values::Struct(parts()?),
            Kind::List | Kind::Map => {
                Values::Repeated { lengths: runs(StreamKind::Length, false), parts: parts()? }
            }
            Kind::Union => return Err(Error::unsupported("a union is not supported")),
        };
        let has_nulls = find(StreamKind::Present).is_some_and(|bytes| !bytes.is_empty());
        let present = has_nulls.then(|| Bits::new(stream(StreamKind::Present)));
        Ok(Self { data_type: data_type.clone(), present, values })
    }

    /// The next `rows` values. A struct's fields store nothing where the `parent` is NULL.
    pub(super) fn read(&mut self, rows: usize, parent: Option<&NullBuffer>) -> Result<ArrayRef> {
        let nulls = match (&mut self.present, parent) {
            (None, parent) => parent.cloned(),
            (Some(present), None) => Some(present.read(rows)?.into()),
            (Some(present), Some(parent)) => {
                Some(spread_bits(present.read(rows - parent.null_count())?, Some(parent)).into())
            }
        };
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        let (gaps, to) = (nulls.as_ref(), &self.data_type);
        let count = rows - gaps.map_or(0, NullBuffer::null_count);
        Ok(match &mut self.values {
            Values::Booleans(bits) => {
                Arc::new(BooleanArray::new(spread_bits(bits.read(count)?, gaps), nulls))
            }
            Values::Integers(runs) => integers(spread(runs.read(count)?, gaps), nulls, to)?,
            Values::Floats(stream) if *to == DataType::Float32 => {
                let values = read_floats(stream, count, f32::from_le_bytes)?;
                Arc::new(Float32Array::new(spread(values, gaps).into(), nulls))
            }
            Values::Floats(stream) => {
                let values = read_floats(stream, count, f64::from_le_bytes)?;
                Arc::new(Float64Array::new(spread(values, gaps).into(), nulls))
            }
            Values::Strings { lengths, bytes } => {
                read_strings(spread(lengths.read(count)?, gaps), bytes, nulls, to)?
            }
            Values::Dictionary { keys, entries } => {
                let keys = spread(keys.read(count)?, gaps).into_iter().map(i64::cast_unsigned);
                let keys = UInt64Array::new(keys.collect(), nulls);
                let values = take(entries, &keys, Some(TakeOptions { check_bounds: true }));
                values.map_err(|_| Damage("a value is not in its dictionary"))?
            }
            Values::Decimals { digits, scales, scale } => {
                let scales = scales.read(count)?;
                let values = digits.parse(count * MAX_DECIMAL_BYTES, |cursor| {
                    let mut values = Vec::with_capacity(scales.len());
                    for &from in &scales {
                        values.push(read_decimal(cursor, from, *scale)?);
                    }
                    Ok(values)
                })?;
                decimals(spread(values, gaps), nulls, to)
            }
            Values::Timestamps { seconds, nanos, zone } => {
                let values = timestamps(seconds.read(count)?, nanos.read(count)?, *zone, to)?;
                integers(spread(values, gaps), nulls, to)?
            }
            Values::Struct(fields) => {
                let fields = fields.iter_mut().map(|field| field.read(rows, gaps));
                nest(to, fields.collect::<Result<_>>()?, OffsetBuffer::new_empty(), nulls, rows)?
            }
            Values::Repeated { lengths, parts } => {
                let (bounds, total) = bounds(spread(lengths.read(count)?, gaps))?;
                check_count(total)?;
                let parts = parts.iter_mut().map(|part| part.read(total, None));
                nest(to, parts.collect::<Result<_>>()?, bounds, nulls, rows)?
            }
        })
    }
}

/// Puts a filler between `values` at each NULL.
fn spread<T: Copy + Default>(values: Vec<T>, nulls: Option<&NullBuffer>) -> Vec<T> {
    let Some(nulls) = nulls else { return values };
    let mut spread = vec![T::default(); nulls.len()];
    nulls.valid_indices().zip(values).for_each(|(at, value)| spread[at] = value);
    spread
}

fn spread_bits(bits: BooleanBuffer, nulls: Option<&NullBuffer>) -> BooleanBuffer {
    if nulls.is_none() { bits } else { spread(bits.iter().collect(), nulls).into() }
}

fn bounds(lengths: Vec<i64>) -> Result<(OffsetBuffer<i32>, usize)> {
    let mut total = 0_usize;
    let end = |length: i64| {
        total = total.saturating_add(length as usize);
        total
    };
    let ends: Vec<usize> = lengths.into_iter().map(end).collect();
    Ok((offsets(&ends)?, total))
}

fn read_strings(
    lengths: Vec<i64>,
    stream: &mut Stream,
    nulls: Option<NullBuffer>,
    to: &DataType,
) -> Result<ArrayRef> {
    let (bounds, total) = bounds(lengths)?;
    strings(bounds, stream.parse(total, |cursor| Ok(cursor.take(total)?.to_vec()))?, nulls, to)
}

fn read_floats<T, const N: usize>(
    stream: &mut Stream,
    count: usize,
    decode: impl Fn([u8; N]) -> T,
) -> Result<Vec<T>> {
    stream.parse(count * N, |cursor| {
        Ok(cursor.take(count * N)?.as_chunks().0.iter().map(|bytes| decode(*bytes)).collect())
    })
}

const TOO_LARGE: Damage = Damage("a decimal is too large");

/// Each value has a scale of its own, `from`.
#[inline]
fn read_decimal(cursor: &mut Cursor<'_>, from: i64, to: i64) -> Result<i128, Damage> {
    // Nine bytes hold 63 bits, and most values.
    let value = match cursor.0.iter().take(9).any(|&byte| byte < 0x80) {
        true => unzigzag(cursor.varint()?).into(),
        false => wide_varint(cursor)?,
    };
    if from == to { Ok(value) } else { rescale(value, from, to) }
}

fn wide_varint(cursor: &mut Cursor<'_>) -> Result<i128, Damage> {
    let mut raw = 0_u128;
    for shift in (0..).step_by(7) {
        let byte = cursor.byte()?;
        raw |= u128::from(byte & 0x7f).checked_shl(shift).ok_or(TOO_LARGE)?;
        if byte < 0x80 {
            break;
        }
    }
    Ok((raw >> 1).cast_signed() ^ -(raw & 1).cast_signed())
}

#[inline]
fn rescale(value: i128, from: i64, to: i64) -> Result<i128, Damage> {
    // Writers drop trailing zeros, so this is common.
    if let (Ok(small), Some(power @ 0..=18)) = (i64::try_from(value), to.checked_sub(from)) {
        return Ok(i128::from(small) * i128::from(10_i64.pow(power as u32)));
    }
    let factor = u32::try_from(from.abs_diff(to)).ok().and_then(|power| 10_i128.checked_pow(power));
    let scaled = factor.and_then(|factor| match from < to {
        true => value.checked_mul(factor),
        false => Some(value.checked_add(value.signum() * factor / 2)? / factor),
    });
    scaled.ok_or(TOO_LARGE)
}

/// What the writer's clock showed.
fn timestamps(seconds: Vec<i64>, nanos: Vec<i64>, zone: Zone, to: &DataType) -> Result<Vec<i64>> {
    let epoch = EPOCH_SECOND - zone.local_offset(EPOCH_SECOND);
    let in_nanos = matches!(to, DataType::Timestamp(TimeUnit::Nanosecond, _));
    let convert = |(second, packed): (i64, i64)| {
        // The low bits count the zeros that were left off.
        let zeros = (packed & 7) as u32;
        let nanos =
            (packed >> 3).checked_mul(if zeros == 0 { 1 } else { 10_i64.pow(zeros + 1) })?;
        let second = second.checked_add(epoch)?;
        // Writers round the seconds toward zero, from milliseconds.
        let second = second.checked_sub((second < 0 && nanos > 999_999).into())?;
        let second = second.checked_add(zone.legacy_offset(second))?;
        match in_nanos {
            true => second.checked_mul(1_000_000_000)?.checked_add(nanos),
            false => second.checked_mul(1_000_000)?.checked_add(nanos.div_euclid(1000)),
        }
    };
    let values: Option<_> = seconds.into_iter().zip(nanos).map(convert).collect();
    Ok(values.ok_or(Damage("a timestamp is out of range"))?)
}
