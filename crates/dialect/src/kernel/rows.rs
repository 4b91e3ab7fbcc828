//! Lets a kernel be written for one row.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array,
    ListBuilder, StringViewArray, StringViewBuilder, make_array,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Float64Type, Int32Type, Int64Type, IntervalDayTime,
    IntervalDayTimeType, IntervalYearMonthType,
};
use lakeway_core::Result;

use super::Input;
use super::time::DAY;
use crate::rules::types::{DAYS, MONTHS, STRING, is_bytes, is_text};

/// An argument, in the one form that its kind of type is read in.
enum Argument {
    Text(StringViewArray),
    Bytes(BinaryArray),
    /// Also booleans; dates, as days; times, as microseconds; intervals, as months or microseconds.
    Integer(Int64Array),
    Double(Float64Array),
    Decimal(Decimal128Array),
    Other,
}

impl Argument {
    fn of(array: &ArrayRef) -> Result<Self> {
        Ok(match array.data_type() {
            of if is_text(of) => Self::Text(cast(array, &STRING)?.as_string_view().clone()),
            of if is_bytes(of) => Self::Bytes(cast(array, &DataType::Binary)?.as_binary().clone()),
            of if of.is_floating() => {
                Self::Double(cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone())
            }
            DataType::Decimal128(..) => {
                Self::Decimal(array.as_primitive::<Decimal128Type>().clone())
            }
            &DAYS => Self::Integer(array.as_primitive::<IntervalDayTimeType>().unary(|span| {
                i64::from(span.days).wrapping_mul(DAY) + i64::from(span.milliseconds) * 1000
            })),
            &MONTHS => {
                Self::Integer(array.as_primitive::<IntervalYearMonthType>().unary(i64::from))
            }
            of if of.is_nested() => Self::Other,
            _ => Self::Integer(cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone()),
        })
    }
}

/// A row in which no argument is NULL. The binder has settled their types.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    args: &'a [Argument],
    pub(crate) at: usize,
}

impl<'a> Row<'a> {
    pub(crate) fn text(&self, arg: usize) -> &'a str {
        if let Argument::Text(array) = &self.args[arg] { array.value(self.at) } else { "" }
    }

    pub(crate) fn bytes(&self, arg: usize) -> &'a [u8] {
        if let Argument::Bytes(array) = &self.args[arg] { array.value(self.at) } else { &[] }
    }

    pub(crate) fn integer(&self, arg: usize) -> i64 {
        if let Argument::Integer(array) = &self.args[arg] { array.value(self.at) } else { 0 }
    }

    pub(crate) fn double(&self, arg: usize) -> f64 {
        if let Argument::Double(array) = &self.args[arg] { array.value(self.at) } else { 0.0 }
    }

    /// The digits and the scale of a decimal or an integer.
    pub(crate) fn decimal(&self, arg: usize) -> (i128, i32) {
        match &self.args[arg] {
            Argument::Decimal(array) => (array.value(self.at), array.scale().into()),
            _ => (self.integer(arg).into(), 0),
        }
    }
}

impl Input {
    /// Computes each row; one with a NULL argument is NULL.
    pub(crate) fn each<T: Output>(
        &self,
        mut compute: impl FnMut(Row) -> Result<Option<T>>,
    ) -> Result<ArrayRef> {
        self.each_dyn(&mut compute)
    }

    /// The same, for what cannot fail.
    pub(crate) fn map<T: Output>(&self, compute: impl Fn(Row) -> T) -> Result<ArrayRef> {
        self.each(|row| Ok(Some(compute(row))))
    }

    fn each_dyn<T: Output>(
        &self,
        compute: &mut dyn FnMut(Row) -> Result<Option<T>>,
    ) -> Result<ArrayRef> {
        T::array(self.rows(compute)?, &self.returns)
    }

    pub(crate) fn rows<T>(
        &self,
        compute: &mut dyn FnMut(Row) -> Result<Option<T>>,
    ) -> Result<Vec<Option<T>>> {
        let args: Vec<Argument> = self.args.iter().map(Argument::of).collect::<Result<_>>()?;
        let nulls = self.args.iter().fold(None, |nulls: Option<NullBuffer>, arg| {
            NullBuffer::union(nulls.as_ref(), arg.logical_nulls().as_ref())
        });
        let mut results = Vec::with_capacity(self.args[0].len());
        for at in 0..self.args[0].len() {
            let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(at));
            results.push(if is_null { None } else { compute(Row { args: &args, at })? });
        }
        Ok(results)
    }
}

/// What a kernel computes for a row, in the forms of [`Argument`].
pub(crate) trait Output: Sized {
    fn array(values: Vec<Option<Self>>, of: &DataType) -> Result<ArrayRef>;
}

impl Output for i64 {
    fn array(values: Vec<Option<Self>>, of: &DataType) -> Result<ArrayRef> {
        let values = Int64Array::from(values);
        Ok(match of {
            &DAYS => Arc::new(values.unary::<_, IntervalDayTimeType>(|micros| {
                IntervalDayTime::new((micros / DAY) as i32, 0)
            })),
            &MONTHS | DataType::Date32 => cast(&values.unary::<_, Int32Type>(|n| n as i32), of)?,
            _ => cast(&values, of)?,
        })
    }
}

impl Output for i128 {
    fn array(values: Vec<Option<Self>>, of: &DataType) -> Result<ArrayRef> {
        let data = Decimal128Array::from(values).into_data().into_builder();
        Ok(make_array(data.data_type(of.clone()).build()?))
    }
}

impl Output for f64 {
    fn array(values: Vec<Option<Self>>, of: &DataType) -> Result<ArrayRef> {
        // The processor's NaN has its sign set, and Arrow would sort that first.
        let plain = |number: f64| if number.is_nan() { f64::NAN } else { number };
        Ok(cast(&Float64Array::from(values).unary::<_, Float64Type>(plain), of)?)
    }
}

impl Output for bool {
    fn array(values: Vec<Option<Self>>, _: &DataType) -> Result<ArrayRef> {
        Ok(Arc::new(BooleanArray::from(values)))
    }
}

impl Output for String {
    fn array(values: Vec<Option<Self>>, of: &DataType) -> Result<ArrayRef> {
        Ok(cast(&StringViewArray::from(values), of)?)
    }
}

impl Output for Vec<u8> {
    fn array(values: Vec<Option<Self>>, of: &DataType) -> Result<ArrayRef> {
        Ok(cast(&BinaryArray::from_iter(values), of)?)
    }
}

impl Output for Vec<String> {
    fn array(values: Vec<Option<Self>>, of: &DataType) -> Result<ArrayRef> {
        let present = |list: Self| list.into_iter().map(Some).collect::<Vec<_>>();
        Output::array(values.into_iter().map(|list| list.map(present)).collect(), of)
    }
}

impl Output for Vec<Option<String>> {
    fn array(values: Vec<Option<Self>>, of: &DataType) -> Result<ArrayRef> {
        let mut lists = ListBuilder::new(StringViewBuilder::new());
        lists.extend(values);
        Ok(cast(&lists.finish(), of)?)
    }
}
