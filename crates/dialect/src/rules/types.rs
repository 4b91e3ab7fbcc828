//! Which of Arrow's types stand for Spark's, and the common type of two.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{Field, FieldRef, IntervalUnit, TimeUnit};
use itertools::Itertools;
use lakeway_core::types::{children, list_of, map_of, parse_type, type_name};
use lakeway_core::{Error, Result};

use super::Rules;
use crate::value::Value;

pub(crate) const STRING: DataType = Utf8View;
/// `TIMESTAMP_NTZ`.
pub(crate) const LOCAL: DataType = Timestamp(TimeUnit::Microsecond, None);
/// An interval of years and months.
pub(crate) const MONTHS: DataType = Interval(IntervalUnit::YearMonth);
/// An interval of whole days, which leaves a date a date.
pub(crate) const DAYS: DataType = Interval(IntervalUnit::DayTime);
/// Any other interval of days and time.
pub(crate) const MICROS: DataType = Duration(TimeUnit::Microsecond);

pub(crate) const MAX_PRECISION: i32 = 38;

pub(crate) fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, Utf8 | LargeUtf8 | Utf8View)
}

pub(crate) fn is_bytes(data_type: &DataType) -> bool {
    matches!(data_type, Binary | LargeBinary | BinaryView | FixedSizeBinary(_))
}

pub(crate) fn is_fractional(data_type: &DataType) -> bool {
    data_type.is_floating() || data_type.is_decimal()
}

pub(crate) fn is_datetime(data_type: &DataType) -> bool {
    matches!(data_type, Date32 | Timestamp(..))
}

pub(crate) fn is_interval(data_type: &DataType) -> bool {
    [MONTHS, DAYS, MICROS].contains(data_type)
}

/// The precision and scale that hold every value of an exact numeric type.
pub(crate) fn digits(data_type: &DataType) -> Option<(i32, i32)> {
    match data_type {
        Int8 => Some((3, 0)),
        Int16 => Some((5, 0)),
        Int32 => Some((10, 0)),
        Int64 => Some((20, 0)),
        Decimal128(precision, scale) => Some(((*precision).into(), (*scale).into())),
        _ => None,
    }
}

pub(crate) fn decimal(precision: i32, scale: i32) -> DataType {
    Decimal128(precision.clamp(1, MAX_PRECISION) as u8, scale.clamp(0, MAX_PRECISION) as i8)
}

pub(crate) fn array_of(element: DataType) -> DataType {
    DataType::new_list(element, true)
}

/// The type of an array's elements, a map's keys (0) or values (1), or a struct's field.
pub(crate) fn child(data_type: &DataType, at: usize) -> DataType {
    children(data_type).get(at).map_or(Null, |field| field.data_type().clone())
}

/// `data_type` with other types directly inside it.
pub(crate) fn with_children(data_type: &DataType, inner: Vec<DataType>) -> DataType {
    let field = |(old, new): (&FieldRef, DataType)| Field::new(old.name(), new, true);
    let fields: Vec<Field> = children(data_type).iter().zip(inner).map(field).collect();
    match (data_type, fields.as_slice()) {
        (Struct(_), _) => Struct(fields.into()),
        (Map(..), [key, value]) => map_of(key.clone(), value.clone()),
        (List(_), [element]) => List(Arc::new(element.clone())),
        (_, [element]) => list_of(element.clone()),
        _ => data_type.clone(),
    }
}

/// As Spark's `typeof` has it.
pub(crate) fn name_of(data_type: &DataType) -> String {
    match data_type {
        Null => "void".into(),
        List(element) => format!("array<{}>", name_of(element.data_type())),
        Map(..) => {
            format!("map<{},{}>", name_of(&child(data_type, 0)), name_of(&child(data_type, 1)))
        }
        Struct(fields) => {
            let named =
                |field: &FieldRef| format!("{}:{}", field.name(), name_of(field.data_type()));
            format!("struct<{}>", fields.iter().map(named).join(","))
        }
        &DAYS => "interval day".into(),
        &MONTHS => "interval year to month".into(),
        &MICROS => "interval day to second".into(),
        _ => type_name(data_type).unwrap_or_else(|_| data_type.to_string()),
    }
}

pub(crate) fn mismatch<'a>(what: &str, types: impl IntoIterator<Item = &'a DataType>) -> Error {
    Error::invalid(format!("{what} cannot take ({})", types.into_iter().map(name_of).join(", ")))
}

impl Rules {
    pub(crate) fn parse_type(&self, text: &str) -> Result<DataType> {
        Ok(self.canonical(&parse_type(text)?))
    }

    /// `value` in a type that the rules know, where one holds it.
    pub(crate) fn admit(&self, value: Value) -> Value {
        let canonical = self.canonical(&value.data_type);
        value.retyped(&canonical)
    }

    fn canonical(&self, data_type: &DataType) -> DataType {
        match data_type {
            UInt8 => Int16,
            UInt16 => Int32,
            UInt32 => Int64,
            UInt64 => Decimal128(20, 0),
            Float16 => Float32,
            Decimal32(precision, scale) | Decimal64(precision, scale) => {
                Decimal128(*precision, *scale)
            }
            Date64 => Date32,
            Timestamp(_, Some(_)) => self.instant(),
            Timestamp(_, None) => LOCAL,
            Duration(_) => MICROS,
            Dictionary(_, values) => self.canonical(values),
            List(_) | Struct(_) | Map(..) if self.has_canonical_children(data_type) => {
                data_type.clone()
            }
            _ => {
                let inner = children(data_type).iter();
                with_children(data_type, inner.map(|f| self.canonical(f.data_type())).collect())
            }
        }
    }

    fn has_canonical_children(&self, data_type: &DataType) -> bool {
        children(data_type).iter().all(|f| self.canonical(f.data_type()) == *f.data_type())
    }

    pub(crate) fn common_type<'a>(
        &self,
        what: &str,
        types: impl IntoIterator<Item = &'a DataType>,
    ) -> Result<DataType> {
        let types: Vec<&DataType> = types.into_iter().unique().collect();
        // Without ANSI mode, a string takes in types that have nothing else in common.
        let mut ordered = types.iter().sorted_by_key(|of| self.is_legacy() && !is_text(of));
        let common = ordered.try_fold(Null, |common, next| self.wider(&common, next));
        common.ok_or_else(|| mismatch(what, types))
    }

    fn wider(&self, a: &DataType, b: &DataType) -> Option<DataType> {
        Some(match (a, b) {
            _ if a == b => a.clone(),
            (Null, other) | (other, Null) => other.clone(),
            _ if is_text(a) && is_text(b) => STRING,
            _ if is_bytes(a) && is_bytes(b) => Binary,
            _ if a.is_numeric() && b.is_numeric() => self.wider_number(a, b)?,
            (instant @ Timestamp(_, Some(_)), other) | (other, instant @ Timestamp(_, Some(_)))
                if is_datetime(other) =>
            {
                instant.clone()
            }
            _ if is_datetime(a) && is_datetime(b) => LOCAL,
            (&DAYS, &MICROS) | (&MICROS, &DAYS) => MICROS,
            (List(_), List(_)) | (Map(..), Map(..)) | (Struct(_), Struct(_)) => {
                let (left, right) = (children(a), children(b));
                let pairs = (left.len() == right.len()).then(|| left.iter().zip(right))?;
                let inner = pairs.map(|(a, b)| self.wider(a.data_type(), b.data_type()));
                with_children(a, inner.collect::<Option<_>>()?)
            }
            (text, other) | (other, text)
                if is_text(text) && !other.is_nested() && !is_interval(other) =>
            {
                match other {
                    _ if self.is_legacy() && (*other == Boolean || is_bytes(other)) => return None,
                    _ if self.is_legacy() => STRING,
                    _ if other.is_integer() => Int64,
                    _ if other.is_numeric() => Float64,
                    _ => other.clone(),
                }
            }
            _ => return None,
        })
    }

    fn wider_number(&self, a: &DataType, b: &DataType) -> Option<DataType> {
        Some(match (a, b) {
            (Float32, other) | (other, Float32) if other.is_integer() && self.is_legacy() => {
                Float32
            }
            _ if a.is_floating() || b.is_floating() => Float64,
            _ if a.is_integer() && b.is_integer() => {
                if digits(a) > digits(b) {
                    a.clone()
                } else {
                    b.clone()
                }
            }
            _ => {
                let ((p1, s1), (p2, s2)) = (digits(a)?, digits(b)?);
                let whole = (p1 - s1).max(p2 - s2);
                let scale = s1.max(s2).min(MAX_PRECISION - whole);
                decimal(whole + scale, scale)
            }
        })
    }
}
