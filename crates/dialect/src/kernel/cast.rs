//! Spark's `CAST`.

use std::sync::Arc;

use chrono::NaiveTime;
use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, UInt32Array, new_null_array,
};
use datafusion::arrow::compute::{cast, take};
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{Fields, i256};
use lakeway_core::Result;
use lakeway_core::types::children;

use super::arithmetic::{Rounding, rescale};
use super::time::{DAY, SECOND};
use super::{Input, Row, display, parse};
use crate::rules::Mode;
use crate::rules::cast::is_lossless;
use crate::rules::types::{DAYS, digits, is_text, name_of};

pub(crate) fn run(input: &Input) -> Result<ArrayRef> {
    let (values, to) = (&input.args[0], &input.returns);
    match (values.data_type(), to) {
        (from, _) if from == to => Ok(Arc::clone(values)),
        (Null, _) => Ok(new_null_array(to, values.len())),
        (from, _) if is_lossless(from, to) => Ok(cast(values, to)?),
        (_, to) if is_text(to) => display::run(input),
        (Struct(_), Struct(fields)) => {
            Ok(Arc::new(cast_fields(input, values.as_struct(), fields)?))
        }
        (List(_), List(element)) => {
            let (_, offsets, items, nulls) = compact(values)?.as_list::<i32>().clone().into_parts();
            let items = run(&input.with(vec![items], element.data_type()))?;
            Ok(Arc::new(ListArray::try_new(Arc::clone(element), offsets, items, nulls)?))
        }
        (Map(..), Map(entry, _)) => {
            let (_, offsets, entries, nulls, _) = compact(values)?.as_map().clone().into_parts();
            let entries = cast_fields(input, &entries, &children(to).iter().cloned().collect())?;
            Ok(Arc::new(MapArray::try_new(Arc::clone(entry), offsets, entries, nulls, false)?))
        }
        (from, _) if is_text(from) => from_text(input),
        (from, _) => from_value(input, from),
    }
}

/// Leaves out the items that belong to no row, so that they cannot fail a cast.
pub(super) fn compact(lists: &ArrayRef) -> Result<ArrayRef> {
    Ok(take(lists, &UInt32Array::from_iter_values(0..lists.len() as u32), None)?)
}

fn cast_fields(input: &Input, values: &StructArray, to: &Fields) -> Result<StructArray> {
    let columns = values.flatten().1.into_iter().zip(to);
    let columns = columns.map(|(column, field)| run(&input.with(vec![column], field.data_type())));
    Ok(StructArray::try_new(to.clone(), columns.collect::<Result<_>>()?, values.nulls().cloned())?)
}

fn from_text(input: &Input) -> Result<ArrayRef> {
    let to = &input.returns;
    let malformed = |row: Row| {
        let text: String = row.text(0).chars().take(80).collect();
        format!("'{text}' cannot be cast to {}; `try_cast` gives NULL instead", name_of(to))
    };
    match to {
        Boolean => input.each(|row| input.or_fail(parse::boolean(row.text(0)), || malformed(row))),
        Float32 => input.each(|row| {
            input.or_fail(parse::float::<f32>(row.text(0)).map(f64::from), || malformed(row))
        }),
        Float64 => {
            input.each(|row| input.or_fail(parse::float::<f64>(row.text(0)), || malformed(row)))
        }
        Decimal128(_, scale) => input.exact(|row| {
            let number = parse::decimal(row.text(0));
            let number =
                number.and_then(|(n, from)| rescale(n, from, (*scale).into(), Rounding::HalfUp));
            input.or_fail(number, || malformed(row))
        }),
        Date32 => input.each(|row| {
            let date = parse::date(row.text(0)).map(|date| date.and_time(NaiveTime::MIN));
            input.or_fail(date.and_then(|date| input.result(date)), || malformed(row))
        }),
        Timestamp(..) => input
            .each(|row| input.or_fail(parse::timestamp(input, row.text(0))?, || malformed(row))),
        _ => {
            let limit = 1_i128 << (8 * to.primitive_width().unwrap_or(8) - 1);
            input.each(|row| {
                let number = parse::integer(row.text(0), input.mode == Mode::Legacy);
                let number = number.filter(|n| (-limit..limit).contains(&i128::from(*n)));
                input.or_fail(number, || malformed(row))
            })
        }
    }
}

fn from_value(input: &Input, from: &DataType) -> Result<ArrayRef> {
    let to = &input.returns;
    // As a number, a timestamp counts seconds and an interval its days.
    let decimal = |row: Row| match from {
        Timestamp(..) => (row.integer(0).into(), 6),
        &DAYS => ((row.integer(0) / DAY).into(), 0),
        _ => row.decimal(0),
    };
    let scaled = |row: Row, scale: i32, rounding: Rounding| {
        let (number, from) = decimal(row);
        rescale(i256::from_i128(number), from, scale, rounding)
    };
    let fitted = |number| input.or_fail(number, || input.overflow());
    match (from, to) {
        (Date32 | Timestamp(..), Date32 | Timestamp(..)) => {
            input.each(|row| Ok(input.result(input.local(row, 0)?)))
        }
        (&DAYS, Duration(_)) => input.map(|row| row.integer(0)),
        (Float32 | Float64, Boolean) => input.map(|row| row.double(0) != 0.0),
        (Float64, Float32) => input.map(|row| row.double(0)),
        (Float32 | Float64, Timestamp(..)) => input.each(|row| {
            let micros = row.double(0) * SECOND as f64;
            input.or_fail(micros.is_finite().then_some(micros as i64), || input.overflow())
        }),
        (Float32 | Float64, Decimal128(_, scale)) => {
            input.exact(|row| match parse::decimal(&format!("{:e}", row.double(0))) {
                Some((n, from)) => fitted(rescale(n, from, (*scale).into(), Rounding::HalfUp)),
                None => Ok(None),
            })
        }
        (Float32 | Float64, _) => input.exact(|row| match (input.mode, row.double(0)) {
            (Mode::Legacy, number) if *to != Int64 => Ok(Some((number as i32).into())),
            (Mode::Legacy, number) => Ok(Some((number as i64).into())),
            (_, number) if number == i64::MAX as f64 => Ok(Some(i64::MAX.into())),
            (_, number) => fitted(number.is_finite().then_some(number as i128)),
        }),
        (_, Boolean) => input.map(|row| decimal(row).0 != 0),
        (_, Float32 | Float64) => input.map(|row| to_double(decimal(row))),
        (_, Timestamp(..)) => input.map(|row| {
            let micros = scaled(row, 6, Rounding::Down).unwrap_or(i128::MAX);
            micros.clamp(i64::MIN.into(), i64::MAX.into()) as i64
        }),
        (Timestamp(..), _) if to.is_integer() => {
            // Seconds that do not fit never wrap.
            let mode = if input.mode == Mode::Ansi { Mode::Ansi } else { Mode::Try };
            let strict = Input { mode, ..input.with(input.args.clone(), to) };
            strict.exact(|row| Ok(scaled(row, 0, Rounding::Floor)))
        }
        _ => {
            let scale = digits(to).map_or(0, |(_, scale)| scale);
            let rounding = if to.is_integer() { Rounding::Down } else { Rounding::HalfUp };
            input.exact(|row| fitted(scaled(row, scale, rounding)))
        }
    }
}

fn to_double((number, scale): (i128, i32)) -> f64 {
    // Where both are exact, one division rounds rightly.
    if number.unsigned_abs() < 1 << f64::MANTISSA_DIGITS && (0..=22).contains(&scale) {
        return number as f64 / 10_i128.pow(scale as u32) as f64;
    }
    format!("{number}e{}", -scale).parse().unwrap_or(f64::NAN)
}
