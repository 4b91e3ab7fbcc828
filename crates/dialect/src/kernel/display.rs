//! Values as the text that Spark casts them to.

use std::fmt::LowerExp;
use std::ops::Range;

use chrono::Timelike;
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType::*;
use itertools::Itertools;
use lakeway_core::Result;

use super::Input;
use super::cast::compact;
use super::time::DAY;
use crate::rules::Mode;
use crate::rules::types::{DAYS, STRING, is_bytes};

pub(super) fn run(input: &Input) -> Result<ArrayRef> {
    let values = &input.args[0];
    let texts = |inner: &ArrayRef| -> Result<Vec<String>> {
        let texts = super::cast::run(&input.with(vec![inner.clone()], &STRING))?;
        Ok(texts.as_string_view().iter().map(|text| text.unwrap_or("null").to_owned()).collect())
    };
    match values.data_type() {
        Float32 => input.map(|row| float(row.double(0) as f32)),
        Float64 => input.map(|row| float(row.double(0))),
        Decimal128(..) => input.map(|row| decimal(row.decimal(0), input.mode != Mode::Legacy)),
        Date32 => input.each(|row| Ok(Some(input.local(row, 0)?.date().to_string()))),
        Timestamp(..) => input.each(|row| {
            let time = input.local(row, 0)?;
            let text = time.to_string();
            Ok(Some(if time.nanosecond() == 0 { text } else { text.trim_end_matches('0').into() }))
        }),
        &DAYS => input.map(|row| format!("INTERVAL '{}' DAY", row.integer(0) / DAY)),
        List(_) => {
            let lists = compact(values)?;
            let lists = lists.as_list::<i32>();
            let items = texts(lists.values())?;
            input.map(|row| format!("[{}]", items[span(lists.offsets(), row.at)].join(", ")))
        }
        Map(..) => {
            let maps = compact(values)?;
            let maps = maps.as_map();
            let (keys, values) = (texts(maps.keys())?, texts(maps.values())?);
            let entry = |at: usize| format!("{} -> {}", keys[at], values[at]);
            input.map(|row| format!("{{{}}}", span(maps.offsets(), row.at).map(entry).join(", ")))
        }
        Struct(_) => {
            let fields: Vec<_> = values.as_struct().columns().iter().map(texts).try_collect()?;
            input.map(|row| format!("{{{}}}", fields.iter().map(|field| &field[row.at]).join(", ")))
        }
        of if is_bytes(of) => input.map(|row| String::from_utf8_lossy(row.bytes(0)).into_owned()),
        _ => Ok(cast(values, &input.returns)?),
    }
}

/// The items of a list's or a map's row.
pub(super) fn span(offsets: &[i32], row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

/// As Java prints a `float` or a `double`.
pub(crate) fn float<T: LowerExp + ToString + Into<f64> + Copy>(number: T) -> String {
    let pointed =
        |digits: &str| format!("{digits}{}", if digits.contains('.') { "" } else { ".0" });
    let size = number.into().abs();
    match format!("{number:e}").split_once('e') {
        None => number.to_string().replace("inf", "Infinity"),
        Some(_) if size == 0.0 || (1e-3..1e7).contains(&size) => pointed(&number.to_string()),
        Some((digits, exponent)) => format!("{}E{exponent}", pointed(digits)),
    }
}

/// Unless `is_plain`, Java writes a very small decimal with an exponent.
pub(crate) fn decimal((number, scale): (i128, i32), is_plain: bool) -> String {
    let (sign, digits) = (if number < 0 { "-" } else { "" }, number.unsigned_abs().to_string());
    let point = |digits: &str, at: usize| match digits.split_at(at) {
        (whole, "") => format!("{sign}{whole}"),
        (whole, fraction) => format!("{sign}{whole}.{fraction}"),
    };
    let exponent = digits.len() as i32 - 1 - scale;
    if !is_plain && exponent < -6 {
        return format!("{}E{exponent}", point(&digits, 1));
    }
    let scale = scale.max(0) as usize;
    let padded = format!("{digits:0>width$}", width = scale + 1);
    point(&padded, padded.len() - scale)
}
