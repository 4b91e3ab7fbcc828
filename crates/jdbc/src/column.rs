//! A column of the database, and its values to and from text.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, ListBuilder, StringArray, StringBuilder,
};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use itertools::Itertools;
use lakeway_core::{Error, Result};

use crate::vendor::Vendor;

const MAX_PRECISION: i64 = 38;

/// What is kept of a decimal that has more digits than Arrow's, or no limit.
const WIDE_SCALE: i64 = 18;

#[derive(Debug)]
pub(crate) struct Column {
    pub(crate) name: String,
    /// Its type in the database's words.
    pub(crate) declared: String,
    pub(crate) nullable: bool,
    pub(crate) comment: String,
    /// `None` if its type is not known here.
    pub(crate) mapping: Option<Mapping>,
}

#[derive(Debug)]
pub(crate) struct Mapping {
    pub(crate) data_type: DataType,
    /// The SQL that gives its value as text that Arrow reads. Bytes are in hexadecimal, and an array
    /// is JSON.
    pub(crate) select: String,
    pub(crate) comparison: Comparison,
}

/// How the database can be made to compare a column as DataFusion does.
#[derive(Debug)]
pub(crate) enum Comparison {
    Never,
    /// As `select` is.
    Plain,
    /// As the column is, for the rows where this holds. The others are NULL here.
    Where(String),
    /// As `Plain`, but some values are errors here, so the filter is applied again.
    Rechecked,
    /// As the SQL `bytes` is. Comparing the column too lets an index find equal text, unless the
    /// column's character set lacks some of it.
    Text {
        bytes: String,
        is_unicode: bool,
    },
    /// For equality, with text in the one form that is read.
    Uuid,
}

impl Mapping {
    pub(crate) fn new(
        data_type: DataType,
        select: impl Into<String>,
        comparison: Comparison,
    ) -> Self {
        Self { data_type, select: select.into(), comparison }
    }

    /// A decimal whose fraction is rounded here does not compare as it does there.
    pub(crate) fn decimal(column: &str, size: Option<(i64, i64)>) -> Self {
        let (precision, scale) = size.map_or((i64::MAX, WIDE_SCALE), |(precision, scale)| {
            (precision.max(scale) - scale.min(0), scale.max(0))
        });
        if precision <= MAX_PRECISION {
            let exact = DataType::Decimal128(precision as u8, scale as i8);
            return Self::new(exact, column, Comparison::Plain);
        }
        let wide = DataType::Decimal128(MAX_PRECISION as u8, scale.min(WIDE_SCALE) as i8);
        Self::new(wide, column, Comparison::Never)
    }
}

impl Column {
    pub(crate) fn mapping(&self) -> Result<&Mapping> {
        self.mapping.as_ref().ok_or_else(|| {
            let Self { name, declared, .. } = self;
            Error::unsupported(format!(
                "column `{name}` has the type {declared}, which is not supported; leave it out"
            ))
        })
    }
}

fn cast(values: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(values, to, &strict).map_err(Error::unsupported)
}

pub(crate) fn decode(texts: &StringArray, to: &DataType) -> Result<ArrayRef> {
    match to {
        DataType::Binary => {
            let digit = |c: &u8| char::from(*c).to_digit(16).unwrap_or(0) as u8;
            let byte = |pair: &[u8]| pair.iter().fold(0, |byte, c| byte * 16 + digit(c));
            let bytes = |text: &str| text.as_bytes().rchunks(2).rev().map(byte).collect_vec();
            Ok(Arc::new(texts.iter().map(|text| text.map(bytes)).collect::<BinaryArray>()))
        }
        DataType::List(_) => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            for text in texts {
                let items = text.map(serde_json::from_str::<Vec<Option<String>>>).transpose();
                let nested = |_| Error::unsupported("an array has more than one dimension");
                lists.append_option(items.map_err(nested)?);
            }
            cast(&lists.finish(), to)
        }
        _ => cast(texts, to).map_err(|error| {
            let has_zero_date =
                |text: &str| text.get(..10).is_some_and(|date| date.contains("-00"));
            match to.is_temporal() && texts.iter().flatten().any(has_zero_date) {
                true => Error::unsupported(
                    "it has a zero date; add `zeroDateTimeBehavior=CONVERT_TO_NULL` to the URL",
                ),
                false => error,
            }
        }),
    }
}

/// Each value as a literal of `vendor`'s SQL.
pub(crate) fn literals(values: &dyn Array, vendor: &dyn Vendor) -> Result<Vec<String>> {
    let of = values.data_type();
    let literal = |text: Option<String>| match text {
        None => Ok("NULL".to_owned()),
        Some(text) if of.is_integer() || of.is_decimal() || *of == DataType::Boolean => Ok(text),
        Some(hex) if of.is_binary() => Ok(vendor.bytes(&hex)),
        Some(text) => vendor.text(&text),
    };
    texts(values)?.into_iter().map(literal).collect()
}

fn texts(values: &dyn Array) -> Result<Vec<Option<String>>> {
    match values.data_type() {
        // A database that reads the number as a double then rounds it back exactly.
        DataType::Float32 => texts(&cast(values, &DataType::Float64)?),
        DataType::List(_) => {
            let quoted = |item: Option<String>| match item {
                Some(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
                None => "NULL".to_owned(),
            };
            let list = |items: ArrayRef| {
                Ok(format!("{{{}}}", texts(&items)?.into_iter().map(quoted).join(",")))
            };
            values.as_list::<i32>().iter().map(|items| items.map(list).transpose()).collect()
        }
        _ => {
            // Sessions are in UTC, and so are the columns' instants.
            let time = Some("%Y-%m-%d %H:%M:%S%.6f");
            let options =
                FormatOptions::new().with_timestamp_format(time).with_timestamp_tz_format(time);
            let formatter = ArrayFormatter::try_new(values, &options)?;
            let text =
                |at| values.is_valid(at).then(|| formatter.value(at).try_to_string()).transpose();
            Ok((0..values.len()).map(text).try_collect()?)
        }
    }
}
